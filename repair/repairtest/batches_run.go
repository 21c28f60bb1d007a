package repairtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// batch is guarded by its server's lock.
type batch struct {
	Batch
	plan    BatchPlan
	created time.Time
	tokens  int64
	request createRequest

	cancelled chan struct{}

	// failure is why the batch as a whole has failed, and failedLines counts the lines in errorFile.
	failure               object
	outputFile, errorFile string
	failedLines           int
}

type createRequest struct {
	File     string         `json:"input_file_id"`
	Endpoint string         `json:"endpoint"`
	Window   string         `json:"completion_window"`
	Metadata map[string]any `json:"metadata"`
}

type batchLine struct {
	ID     string          `json:"custom_id"`
	Method string          `json:"method"`
	URL    string          `json:"url"`
	Body   json.RawMessage `json:"body"`
}

func (b *batch) describe() object {
	counts := object{"total": b.Lines, "completed": max(b.Ran-b.failedLines, 0), "failed": b.failedLines}
	description := object{
		"id": b.ID, "object": "batch", "status": b.Status, "created_at": b.created.Unix(),
		"input_file_id": b.request.File, "metadata": b.request.Metadata, "request_counts": counts,
	}
	if b.outputFile != "" {
		description["output_file_id"] = b.outputFile
	}
	if b.errorFile != "" {
		description["error_file_id"] = b.errorFile
	}
	if b.failure != nil {
		description["errors"] = object{"object": "list", "data": []object{b.failure}}
	}
	return description
}

func (s *Batches) create(r *http.Request) any {
	b := &batch{created: time.Now(), cancelled: make(chan struct{})}
	if err := json.NewDecoder(r.Body).Decode(&b.request); err != nil || b.request.Window == "" {
		return apiError{http.StatusBadRequest, "input_file_id, endpoint and completion_window are required"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	input, found := s.files[b.request.File]
	if !found {
		return apiError{http.StatusBadRequest, "No such File object: " + b.request.File}
	}
	lines := s.validate(b, input.data)
	b.N = len(s.batches) + 1
	b.ID = "batch_" + strconv.Itoa(b.N)
	b.Status = "validating"
	if s.Plan != nil {
		b.plan = s.Plan(b.Batch)
	}
	var answer any = b.describe()
	if b.plan.Status != 0 {
		answer = apiError{b.plan.Status, http.StatusText(b.plan.Status)}
	}
	if b.plan.Status == 0 || b.plan.CreateAnyway {
		s.start(b, lines)
	}
	if b.plan.Drop {
		panic(http.ErrAbortHandler)
	}
	return answer
}

func (s *Batches) start(b *batch, lines []batchLine) {
	s.batches = append(s.batches, b)
	if b.plan.Fail != "" {
		b.failure = object{"code": b.plan.Fail, "message": "The batch has failed."}
	}
	if b.failure != nil {
		b.Status = "failed"
		return
	}
	b.Status = "in_progress"
	go s.run(b, lines)
}

var validCustomID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// validate returns the lines of a batch's input, and notes why the batch is to fail, if it is.
func (s *Batches) validate(b *batch, input []byte) (lines []batchLine) {
	seen := map[string]bool{}
	for text := range bytes.Lines(input) {
		var line batchLine
		err := json.Unmarshal(text, &line)
		isRequest := err == nil && line.Method == http.MethodPost && line.URL == b.request.Endpoint
		if !isRequest || !validCustomID.MatchString(line.ID) {
			b.failure = object{"code": "invalid_json_line", "message": "This line is not a valid request."}
		} else if seen[line.ID] {
			b.failure = object{"code": "duplicate_custom_id", "message": "The custom_id is not unique."}
		}
		seen[line.ID] = true
		lines = append(lines, line)
		b.tokens += tokens(string(line.Body))
	}
	b.Lines = len(lines)
	if b.Lines == 0 || b.Lines > cmp.Or(s.MaxLines, 50_000) {
		b.failure = object{"code": "too_many_tasks", "message": "The number of requests is not allowed."}
	}
	if s.MaxQueuedTokens > 0 && s.queuedTokens()+b.tokens > s.MaxQueuedTokens {
		const text = "Enqueued token limit reached for this model. Limit: %d enqueued tokens. " +
			"Please try again once some in_progress batches have been completed."
		b.failure = object{"code": "token_limit_exceeded", "message": fmt.Sprintf(text, s.MaxQueuedTokens)}
	}
	return lines
}

func (s *Batches) queuedTokens() (queued int64) {
	for _, b := range s.batches {
		if b.Status == "in_progress" {
			queued += b.tokens
		}
	}
	return queued
}

func (s *Batches) run(b *batch, lines []batchLine) {
	var outputs, failures []object
	ending := "completed"
	for i, line := range lines {
		if i == min(b.plan.Ahead, len(lines)-1) {
			ending = b.pause()
		}
		result := object{"custom_id": line.ID, "response": nil, "error": nil}
		status := 0
		if ending == "completed" {
			status, result["response"] = s.runLine(b, line)
		} else {
			result["error"] = object{"code": "batch_" + ending, "message": "This request was not executed."}
		}
		if status == http.StatusOK {
			outputs = append(outputs, result)
		} else if ending != "cancelled" || status != 0 { // a cancelled batch need not name the lines that it left
			failures = append(failures, result)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.outputFile = s.addResults(b.ID+"_output.jsonl", outputs)
	b.errorFile = s.addResults(b.ID+"_error.jsonl", failures)
	b.failedLines = b.Ran - len(outputs)
	b.Status = ending
}

// pause keeps to the batch's plan, and returns the status in which it is to end.
func (b *batch) pause() string {
	if b.plan.Wait != nil {
		select {
		case <-b.plan.Wait:
		case <-b.cancelled:
			return "cancelled"
		}
	}
	select {
	case <-time.After(b.plan.Delay):
	case <-b.cancelled:
		return "cancelled"
	}
	if b.plan.Expire {
		return "expired"
	}
	return "completed"
}

func (s *Batches) runLine(b *batch, line batchLine) (status int, response object) {
	request := httptest.NewRequestWithContext(context.Background(), line.Method, line.URL, bytes.NewReader(line.Body))
	request.Header.Set(BatchHeader, b.ID)
	request.Header.Set("Content-Type", "application/json")
	status, body := s.ask(request)
	response = object{"status_code": status, "body": string(body)}
	if json.Valid(body) && !b.plan.QuoteBodies {
		response["body"] = json.RawMessage(body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.Ran++
	return status, response
}

// ask takes a handler that cuts its connection for a server's error.
func (s *Batches) ask(request *http.Request) (status int, body []byte) {
	defer func() {
		if recover() != nil {
			status = http.StatusInternalServerError
			body = []byte(`{"error":{"message":"The server had an error."}}`)
		}
	}()
	recorder := httptest.NewRecorder()
	s.chat.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.Bytes()
}

// addResults stores results last first, and returns the file's id, or "" if there are none.
func (s *Batches) addResults(name string, results []object) string {
	if len(results) == 0 {
		return ""
	}
	var data bytes.Buffer
	for _, result := range slices.Backward(results) {
		_ = json.NewEncoder(&data).Encode(result) // it holds only valid JSON
	}
	return s.addFile(name, data.Bytes())
}
