package openai

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"hash/fnv"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// ErrSendAgain says that a line was not run, or not in its form. It cost nothing, and is nobody's fault.
var ErrSendAgain = errors.New("the line is to be sent again")

// Line is one call in a batch's input.
type Line struct {
	// Data is JSON without a line break.
	Data []byte

	// Form is to be kept for [Batches.Read]. It is JSON, and holds nothing of the document.
	Form []byte

	// Sent is [repair.Reply.Sent].
	Sent []repair.Message
}

// lineForm is what reading a line's result takes, since its request is gone by then.
type lineForm struct {
	Uses feature `json:"uses"`
	Off  feature `json:"off,omitzero"`

	// Dropped and DroppedForSchema are what the provider has refused in the job's earlier lines.
	Dropped          feature `json:"dropped,omitzero"`
	DroppedForSchema feature `json:"dropped_for_schema,omitzero"`

	Format     string `json:"format,omitzero"`
	Schema     uint64 `json:"schema,omitzero"`
	MaxOutput  int64  `json:"max_output"`
	InputBytes int    `json:"input_bytes"`
	Turns      int    `json:"turns"`
	Images     int    `json:"images,omitzero"`
}

// Line writes a request as a line with an id. Earlier is nil, or what [Batches.Read]
// returned for the job's last line. An error is a [*repair.CallError].
func (b *Batches) Line(id string, req *repair.Request, earlier []byte) (Line, error) {
	last := decode[lineForm](earlier)
	form := lineForm{Dropped: last.Dropped, Images: len(req.Images)}
	if req.Format != nil {
		form.Format = req.Format.Name
		form.Schema = hashOf(req.Format.Schema)
		form.DroppedForSchema, _ = b.offBySchema.Get(form.Schema)
	}
	if form.Schema == last.Schema {
		form.DroppedForSchema |= last.DroppedForSchema
	}
	c := b.model.prepare(req, refusal{always: form.Dropped, forFormat: form.DroppedForSchema})
	if fail := b.model.admit(c); fail != nil {
		return Line{}, &fail.CallError
	}
	form.Uses = c.uses
	form.Off = c.off
	form.MaxOutput = c.maxOutput
	form.InputBytes = int(c.inputBytes())
	form.Turns = len(c.turns)

	data, err := b.encodeLine(id, c.chat())
	if err != nil {
		return Line{}, &newFailure(causeRejected, "the request cannot be written as JSON").CallError
	}
	return Line{Data: data, Form: encode(form), Sent: c.changedMessages()}, nil
}

func hashOf(schema []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(schema) // it never fails
	return h.Sum64()
}

// encodeLine does not leave that to go-openai, which drops a temperature of zero and writes a blank line for an error.
func (b *Batches) encodeLine(id string, request *chat) ([]byte, error) {
	request.Model = b.cfg.Model
	built, err := stdjson.Marshal(request.ChatCompletionRequest)
	if err != nil {
		return nil, err
	}
	body := parseNode(built)
	for _, field := range request.fields {
		body.put(field)
	}
	return json.Marshal(struct {
		ID     string         `json:"custom_id"`
		Method string         `json:"method"`
		URL    string         `json:"url"`
		Body   jsontext.Value `json:"body"`
	}{id, http.MethodPost, b.path, body.json()})
}

// Result is how one line of a batch has ended.
type Result struct {
	ID string

	// Status and Body are those of an HTTP response. Status is zero if the line was not run.
	Status int
	Body   []byte
}

// notRun are the codes of lines that a batch has left.
var notRun = []text{"batch_expired", "batch_cancelled"}

// parseResult reports false for a line that names no request.
func parseResult(data []byte) (Result, bool) {
	var line struct {
		ID       string `json:"custom_id"`
		Response struct {
			Status count `json:"status_code"`
			Body   text  `json:"body"` // some servers quote it
		} `json:"response"`
		Error jsontext.Value `json:"error"`
	}
	if err := json.Unmarshal(data, &line, lenient); err != nil || line.ID == "" {
		return Result{}, false
	}
	r := Result{ID: line.ID, Status: int(line.Response.Status), Body: []byte(line.Response.Body)}
	if present(r.Body) {
		r.Status = cmp.Or(r.Status, http.StatusOK)
		return r, true
	}
	code := decode[text](parseNode(line.Error).get("code"))
	if slices.Contains(notRun, code) {
		return Result{ID: line.ID}, true
	}
	if r.Status/100 <= 2 {
		r.Status = http.StatusInternalServerError
	}
	r.Body = encode(object{"error": decode[any](line.Error)})
	return r, true
}

// Billed is what the result says that it used, at the price of batches. It reports false if that is unknown.
func (b *Batches) Billed(r Result) (_ budget.Amount, known bool) {
	if r.Status/100 != 2 {
		return budget.Amount{}, true
	}
	answer, _ := parseCompletion(response{body: r.Body}) // one that cannot be read has no usage
	used := answer.Usage.billed()
	used.Tier = budget.Batch
	cost := used.Priced(b.model.cfg.Price).Cost()
	return budget.Amount{Tokens: used.Tokens(), USD: cost}, used.InputTokens > 0 && used.OutputTokens > 0
}

// Read turns the result of a line into its reply, and returns what the job's next
// [Batches.Line] is to be given. An error is [ErrSendAgain] or a [*repair.CallError].
func (b *Batches) Read(lineFormJSON []byte, r Result) (_ repair.Reply, earlier []byte, _ error) {
	if r.Status == 0 {
		return repair.Reply{}, lineFormJSON, ErrSendAgain
	}
	form := decode[lineForm](lineFormJSON)
	c := form.call(b.model.learnt.Load().dialect)
	reply, fail := b.model.read(c, response{status: r.Status, body: r.Body, overflow: len(r.Body) > maxBody})
	if fail == nil {
		b.model.remember(nil, refusal{always: form.Dropped})
		if form.DroppedForSchema != 0 {
			b.offBySchema.Add(form.Schema, form.DroppedForSchema)
		}
		reply.Usage.Tier = budget.Batch
		return reply, lineFormJSON, nil
	}
	if refused := c.refused(fail); refused != (refusal{}) {
		form.Dropped |= refused.always
		form.DroppedForSchema |= refused.forFormat
		return repair.Reply{}, encode(form), ErrSendAgain
	}
	fail.Usage.Tier = budget.Batch
	return repair.Reply{}, lineFormJSON, b.named(fail)
}

// call returns the line's call with its sizes, but without its text.
func (f lineForm) call(d *dialect) *call {
	key := planKey{dialect: d, off: f.Off}
	if f.Format != "" {
		key.format = &repair.Format{Name: f.Format}
	}
	return &call{
		plan:      &plan{planKey: key, uses: f.Uses, schemaBytes: f.InputBytes},
		req:       &repair.Request{LogProbs: f.Uses&logProbs != 0, Images: make([]repair.Image, f.Images)},
		maxOutput: f.MaxOutput,
		turns:     make([]turn, max(f.Turns, 1)),
	}
}

// named returns a failure as callers get it, without secrets.
func (b *Batches) named(fail *failure) *repair.CallError {
	key, _ := b.model.keys.current() // with no key there is none to hide
	fail.Detail = b.model.secrets.detail(fail.Detail, key.secret)
	return &fail.CallError
}
