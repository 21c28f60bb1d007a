package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/repair"
)

// The values of [repair.CallError.Cause] that only batches have.
const (
	// CauseQueuedTokens is a batch above the limit on the input of unfinished batches.
	CauseQueuedTokens = "batch_queue_full"

	// CauseBatchTooLarge is a batch with too many lines or bytes.
	CauseBatchTooLarge = "batch_too_large"

	// CauseNotFound is a batch or a file that the provider does not know.
	CauseNotFound = "batch_not_found"

	causeNoBatches   = "no_batches"
	causeBatchFailed = "batch_failed"
)

// batchRequestTimeout bounds each request that carries no file.
const batchRequestTimeout = time.Minute

// nameKey is the key of a batch's metadata that holds its name.
const nameKey = "emend"

// batchAddress returns the URL before /batches, and the path that lines are sent to.
func batchAddress(baseURL string, d *dialect) (base, path string) {
	if d != azure {
		return baseURL, string(goopenai.BatchEndpointChatCompletions)
	}
	base, _, _ = strings.Cut(baseURL, "/deployments/") // batches belong to the resource
	return base, "/chat/completions"
}

// Batch is a batch as its provider describes it.
type Batch struct {
	ID, Status string

	// Answered and Failed count its lines so far.
	Answered, Failed int

	// Results are the files that have them.
	Results []string

	// Failure is why the batch as a whole has failed, or nil.
	Failure *repair.CallError
}

// Ended reports whether the batch will not change any more.
func (b Batch) Ended() bool {
	return slices.Contains([]string{"completed", "failed", "expired", "cancelled"}, b.Status)
}

// Accepted reports whether the provider has found nothing wrong with the batch.
func (b Batch) Accepted() bool { return b.Status != "validating" && b.Status != "failed" }

// RanAll reports whether the provider says that it has run every line.
func (b Batch) RanAll() bool { return b.Status == "completed" }

// Cancelling reports whether the provider has been asked to stop.
func (b Batch) Cancelling() bool { return b.Status == "cancelling" }

func (b *Batches) describe(from goopenai.Batch) Batch {
	batch := Batch{
		ID: from.ID, Status: from.Status, Answered: from.RequestCounts.Completed, Failed: from.RequestCounts.Failed,
	}
	for _, file := range []*string{from.OutputFileID, from.ErrorFileID} {
		if file != nil && *file != "" {
			batch.Results = append(batch.Results, *file)
		}
	}
	if from.Status != "failed" {
		return batch
	}
	var said string
	if from.Errors != nil && len(from.Errors.Data) > 0 {
		said = from.Errors.Data[0].Code + ": " + from.Errors.Data[0].Message
	}
	batch.Failure = b.named(newFailure(cmp.Or(limitIn(said), causeBatchFailed), said))
	return batch
}

var (
	saysQueueFull = regexp.MustCompile(`(?i)token_limit_exceeded|enqueued token`)
	saysTooLarge  = regexp.MustCompile(
		`(?i)too.(many.(tasks|lines)|large)|maximum (input )?(file size|number of (requests|lines))`)
	statesQueue = regexp.MustCompile(`(?i)limit(?::| of) (\d+)`)
)

// limitIn returns the cause for the limit of batches that a provider's words name, or "".
func limitIn(said string) string {
	switch {
	case saysQueueFull.MatchString(said):
		return CauseQueuedTokens
	case saysTooLarge.MatchString(said):
		return CauseBatchTooLarge
	}
	return ""
}

// StatedQueuedTokens is the limit that a failure for [CauseQueuedTokens] names, or zero.
func StatedQueuedTokens(failure *repair.CallError) int64 {
	return number(statesQueue, strings.ReplaceAll(failure.Detail, ",", ""))
}

func inputFileName(name string) string { return "emend-" + name + ".jsonl" }

// Upload stores the input of the batch with a name, each line ended by a line break, and returns the file's id.
// Like the other requests, it fails with a [*repair.CallError] unless ctx has ended.
func (b *Batches) Upload(ctx context.Context, name string, lines []byte) (id string, err error) {
	err = b.request(ctx, b.model.client.timeout, func(ctx context.Context, api *goopenai.Client) error {
		file, err := api.CreateFileBytes(ctx, goopenai.FileBytesRequest{
			Name: inputFileName(name), Bytes: lines, Purpose: goopenai.PurposeBatch,
		})
		id = file.ID
		for err == nil && (file.Status == "pending" || file.Status == "running") { // Azure checks a file first
			time.Sleep(min(time.Second, time.Duration(b.cfg.Poll)))
			file, err = api.GetFile(ctx, id)
		}
		return cmp.Or(err, needsID(id))
	})
	return id, unlessUnknownRoute(err)
}

func needsID(id string) error {
	if id == "" {
		return errors.New("the answer has no id")
	}
	return nil
}

// IsNotFound reports whether err is a failure for [CauseNotFound].
func IsNotFound(err error) bool {
	failure, named := errors.AsType[*repair.CallError](err)
	return named && failure.Cause == CauseNotFound
}

func unlessUnknownRoute(err error) error {
	if IsNotFound(err) {
		return &newFailure(causeNoBatches, "").CallError
	}
	return err
}

// Create starts a batch. Each request starts another, so after a failure that
// is [repair.CallError.Unconfirmed], or a crash, use [Batches.Find].
func (b *Batches) Create(ctx context.Context, name, file string) (batch Batch, err error) {
	err = b.request(ctx, batchRequestTimeout, func(ctx context.Context, api *goopenai.Client) error {
		created, err := api.CreateBatch(ctx, goopenai.CreateBatchRequest{
			InputFileID: file, Endpoint: goopenai.BatchEndpoint(b.path), Metadata: object{nameKey: name},
		})
		batch = b.describe(created.Batch)
		return cmp.Or(err, needsID(batch.ID))
	})
	return batch, unlessUnknownRoute(err)
}

// Find looks among the account's batches for one with a name or an input file,
// which was created at about a time. The batch has no ID if there is none.
func (b *Batches) Find(ctx context.Context, name, file string, created time.Time) (batch Batch, err error) {
	surelyBefore := int(created.Add(-BatchWindow).Unix()) // whatever is wrong with either clock
	err = b.request(ctx, b.model.client.timeout, func(ctx context.Context, api *goopenai.Client) error {
		var after *string
		for {
			page, err := api.ListBatch(ctx, after, new(100))
			if err != nil || len(page.Data) == 0 {
				return err
			}
			for _, listed := range page.Data {
				if listed.Metadata[nameKey] == name || listed.InputFileID == file {
					batch = b.describe(listed)
					return nil
				}
			}
			first, last := page.Data[0], page.Data[len(page.Data)-1]
			restIsOlder := last.CreatedAt < first.CreatedAt && last.CreatedAt < surelyBefore
			if !page.HasMore || restIsOlder {
				return nil
			}
			after = &last.ID
		}
	})
	return batch, err
}

// Get asks after a batch.
func (b *Batches) Get(ctx context.Context, id string) (batch Batch, err error) {
	err = b.request(ctx, batchRequestTimeout, func(ctx context.Context, api *goopenai.Client) error {
		found, err := api.RetrieveBatch(ctx, id)
		batch = b.describe(found.Batch)
		return cmp.Or(err, needsID(batch.ID))
	})
	return batch, err
}

// Cancel asks the provider to run no more of a batch's lines.
func (b *Batches) Cancel(ctx context.Context, id string) error {
	return b.request(ctx, batchRequestTimeout, func(ctx context.Context, api *goopenai.Client) error {
		_, err := api.CancelBatch(ctx, id)
		return err
	})
}

// maxResultLine is far above the longest response that is read, even when that is quoted.
const maxResultLine = 8 * maxBody

// Results passes each result in a file to take as it arrives. It leaves out lines that cannot be read.
func (b *Batches) Results(ctx context.Context, file string, take func(Result)) error {
	return b.request(ctx, b.model.client.timeout, func(ctx context.Context, api *goopenai.Client) error {
		content, err := api.GetFileContent(ctx, file)
		if err != nil {
			return err
		}
		defer content.Close()
		lines := bufio.NewScanner(content)
		lines.Buffer(nil, maxResultLine)
		for lines.Scan() {
			if result, ok := parseResult(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); ok {
				take(result)
			}
		}
		return lines.Err()
	})
}

// Delete deletes files, and does not mind if they are gone.
func (b *Batches) Delete(ctx context.Context, files ...string) error {
	for _, file := range files {
		err := b.request(ctx, batchRequestTimeout, func(ctx context.Context, api *goopenai.Client) error {
			return api.DeleteFile(ctx, file)
		})
		if err != nil && !IsNotFound(err) {
			return err
		}
	}
	return nil
}

// Uploads returns the input files of the batch with a name, for when an upload has not returned its id.
func (b *Batches) Uploads(ctx context.Context, name string) (ids []string, err error) {
	err = b.request(ctx, batchRequestTimeout, func(ctx context.Context, api *goopenai.Client) error {
		list, err := api.ListFiles(ctx)
		for _, file := range list.Files {
			if file.FileName == inputFileName(name) {
				ids = append(ids, file.ID)
			}
		}
		return err
	})
	return ids, err
}

// request runs ask with a client of go-openai, and names its failure.
func (b *Batches) request(
	ctx context.Context, timeout time.Duration, ask func(context.Context, *goopenai.Client) error,
) error {
	key, err := b.model.keys.current()
	if err != nil {
		return &newFailure(causeBadKey, err.Error()).CallError
	}
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = ask(timed, key.client(b.baseURL, batchTransport{b.model}))
	if err == nil || ctx.Err() != nil {
		return err
	}
	fail, named := errors.AsType[*failure](err)
	if !named { // the answer was cut, or is not what the protocol says
		fail = afterWork(causeBadResponse, err.Error())
	}
	return b.named(fail)
}

// batchTransport is the HTTP layer under go-openai. It adds the config's query and headers, and names failures.
type batchTransport struct{ model *Model }

func (t batchTransport) Do(req *http.Request) (*http.Response, error) {
	c := t.model.client
	req.URL.RawQuery = strings.Trim(c.query+"&"+req.URL.RawQuery, "&")
	for name, values := range c.header {
		req.Header[name] = values
	}
	resp, err := c.http.Do(req)
	if err != nil {
		fail := networkFailure(err, false, false)
		fail.Unconfirmed = true
		return nil, fail
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status stands even if the body is cut
	return nil, t.classify(response{status: resp.StatusCode, header: resp.Header, body: body})
}

func (t batchTransport) classify(resp response) *failure {
	fail := lineForm{}.call(t.model.learnt.Load().dialect).classify(resp, parseComplaint(resp.body))
	switch limit := limitIn(string(resp.body)); {
	case limit != "":
		fail = newFailure(limit, fail.Detail)
	case resp.status == http.StatusRequestEntityTooLarge:
		fail = newFailure(CauseBatchTooLarge, fail.Detail)
	case fail.Cause == causeUnknownModel && resp.status != http.StatusBadRequest:
		fail = newFailure(CauseNotFound, fail.Detail)
	}
	fail.Status = resp.status
	fail.Unconfirmed = resp.status/100 == 5 || resp.status == http.StatusRequestTimeout
	return fail
}
