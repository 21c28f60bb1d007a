package repairtest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

// BatchHeader is set, to the batch's id, on each line that [Batches] passes to its chat handler.
const BatchHeader = "X-Batch"

// Batches serves the files and batches of OpenAI's protocol in front of a chat
// handler, such as a [Model], which answers each line and all other requests.
//
// It has the real services' traps: creating a batch twice runs it twice, a batch
// above the limit on queued tokens is created and then fails, results come out
// of order, a list comes in pages, and a batch that ends early still delivers
// its finished lines. It is safe for concurrent use once its fields are set.
type Batches struct {
	// Plan, unless nil, says what becomes of each batch. It is asked as the batch is created.
	Plan func(Batch) BatchPlan

	// MaxLines and MaxBytes limit one batch. Zero means 50,000 lines and 200 MB.
	MaxLines, MaxBytes int

	// MaxQueuedTokens limits the input of all unfinished batches together. Zero means no limit.
	MaxQueuedTokens int64

	// PageSize is the most batches in one page of the list. Zero means 100.
	PageSize int

	chat http.Handler

	mu      sync.Mutex
	files   map[string]file
	uploads int
	batches []*batch
}

// BatchPlan is what becomes of one batch. The zero value completes it at once.
type BatchPlan struct {
	// Status, unless zero, answers the request to create the batch with that error.
	// The batch is created all the same if CreateAnyway is set.
	Status       int
	CreateAnyway bool

	// Drop creates the batch, and cuts the connection in place of an answer.
	Drop bool

	// Unlisted is how many requests for the list leave the batch out.
	Unlisted int

	// Fail, unless empty, is the error code with which the batch fails before it runs a line.
	Fail string

	// Wait, when set, holds the batch after its first Ahead lines, until it is
	// closed or the batch is cancelled. Delay does so for a time.
	Wait  <-chan struct{}
	Delay time.Duration
	Ahead int

	// Expire ends the batch as expired after its first Ahead lines.
	Expire bool

	// QuoteBodies writes each response's body as a JSON string, as some servers do.
	QuoteBodies bool
}

// Batch is a batch as the server has it.
type Batch struct {
	// N counts the batches from 1.
	N      int
	ID     string
	Status string

	// Lines counts the lines of its input, and Ran those that the chat handler has answered.
	Lines, Ran int
}

type file struct {
	name string
	data []byte
}

// NewBatches returns a server with no files and no batches.
func NewBatches(chat http.Handler) *Batches { return &Batches{chat: chat, files: map[string]file{}} }

// All returns the batches in the order of their creation.
func (s *Batches) All() []Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Batch, len(s.batches))
	for i, b := range s.batches {
		all[i] = b.Batch
	}
	return all
}

// Files returns the ids of the files that have not been deleted.
func (s *Batches) Files() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.files))
}

var batchPath = regexp.MustCompile(`/(files|batches)(?:/([^/]+))?(/content|/cancel)?$`)

// ServeHTTP serves /files and /batches under any prefix.
func (s *Batches) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := batchPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		s.chat.ServeHTTP(w, r)
		return
	}
	route, id := r.Method+" "+match[1], match[2]
	if id != "" {
		route += "/ID" + match[3]
	}
	var answer any
	switch route {
	case "POST files":
		answer = s.upload(r)
	case "GET files":
		answer = s.listFiles()
	case "GET files/ID", "GET files/ID/content", "DELETE files/ID":
		answer = s.useFile(route, id)
	case "POST batches":
		answer = s.create(r)
	case "GET batches":
		answer = s.list(r.URL.Query().Get("after"))
	case "GET batches/ID", "POST batches/ID/cancel":
		answer = s.useBatch(id, r.Method == http.MethodPost)
	default:
		answer = apiError{http.StatusNotFound, "no such route"}
	}
	writeAnswer(w, answer)
}

type apiError struct {
	status  int
	message string
}

// writeAnswer ignores errors, since a write fails only when the caller has gone.
func writeAnswer(w http.ResponseWriter, answer any) {
	if data, isFile := answer.([]byte); isFile {
		_, _ = w.Write(data)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if e, failed := answer.(apiError); failed {
		w.WriteHeader(e.status)
		answer = object{"error": object{"message": e.message, "type": "invalid_request_error"}}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Batches) upload(r *http.Request) any {
	part, header, err := r.FormFile("file")
	if err != nil || r.FormValue("purpose") != "batch" {
		return apiError{http.StatusBadRequest, "a file and the purpose batch are required"}
	}
	defer part.Close()
	data, err := io.ReadAll(part)
	if err != nil || len(data) > cmp.Or(s.MaxBytes, 200e6) {
		return apiError{http.StatusRequestEntityTooLarge, "the file is too large"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.describeFile(s.addFile(header.Filename, data))
}

func (s *Batches) addFile(name string, data []byte) (id string) {
	s.uploads++
	id = "file-" + strconv.Itoa(s.uploads)
	s.files[id] = file{name, data}
	return id
}

func (s *Batches) describeFile(id string) object {
	f := s.files[id]
	return object{"id": id, "object": "file", "filename": f.name, "bytes": len(f.data), "status": "processed"}
}

func (s *Batches) listFiles() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := []object{}
	for id := range s.files {
		files = append(files, s.describeFile(id))
	}
	return object{"object": "list", "data": files}
}

func (s *Batches) useFile(route, id string) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, found := s.files[id]
	switch {
	case !found:
		return apiError{http.StatusNotFound, "No such File object: " + id}
	case route == "GET files/ID/content":
		return f.data
	case route == "DELETE files/ID":
		delete(s.files, id)
		return object{"id": id, "deleted": true}
	}
	return s.describeFile(id)
}

// list gives the newest batch first.
func (s *Batches) list(after string) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	page := []object{}
	for _, b := range slices.Backward(s.batches) {
		switch {
		case after != "":
			if b.ID == after {
				after = ""
			}
		case b.plan.Unlisted > 0:
			b.plan.Unlisted--
		case len(page) == cmp.Or(s.PageSize, 100):
			return object{"object": "list", "data": page, "has_more": true}
		default:
			page = append(page, b.describe())
		}
	}
	return object{"object": "list", "data": page, "has_more": false}
}

func (s *Batches) useBatch(id string, cancel bool) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.batches, func(b *batch) bool { return b.ID == id })
	if i < 0 {
		return apiError{http.StatusNotFound, "No batch found with id " + id}
	}
	b := s.batches[i]
	if cancel && b.Status != "in_progress" {
		return apiError{http.StatusConflict, "Cannot cancel a batch with status " + b.Status}
	}
	if cancel {
		b.Status = "cancelling"
		close(b.cancelled)
	}
	return b.describe()
}
