package store

import (
	stdjson "encoding/json"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
)

// BadJobNames returns the id and meta of a message that is no job, as far as an outcome can carry them.
func BadJobNames(message []byte) (id string, meta stdjson.RawMessage) {
	var keys struct {
		ID   stdjson.RawMessage `json:"id"`
		Meta stdjson.RawMessage `json:"meta"`
	}
	if err := json.Unmarshal(message, &keys); err != nil {
		return "", nil
	}
	var read wire.ID
	if read.UnmarshalJSON(keys.ID) == nil && wouldPass(wire.Job{ID: read}) {
		id = string(read)
	}
	if wouldPass(wire.Job{Meta: keys.Meta}) {
		meta = keys.Meta
	}
	return id, meta
}

// wouldPass reports whether a job lacks only an input.
func wouldPass(job wire.Job) bool {
	job.Input = wire.Text("text")
	return job.Validate() == nil
}
