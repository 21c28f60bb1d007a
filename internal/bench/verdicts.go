package main

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/internal/bench/workload"
)

// verdicts counts how a peer's jobs ended. Wrong values are those that it passed as valid.
type verdicts struct {
	right, wrong, failed int
	seen                 map[int]bool
}

// judge holds a job's value against the right answer. Nil means that the peer gave the job up.
func (v *verdicts) judge(shape workload.Shape, id string, value []byte) error {
	n, ok := workload.Find([]byte(id))
	if !ok || v.seen[n] {
		return fmt.Errorf("an outcome for %q, which is no job or has one already", id)
	}
	if v.seen == nil {
		v.seen = map[int]bool{}
	}
	v.seen[n] = true
	var got workload.Invoice
	isInvoice := json.Unmarshal(value, &got, json.RejectUnknownMembers(true)) == nil
	switch {
	case value == nil:
		v.failed++
	case isInvoice && reflect.DeepEqual(got, shape.Answer(n)):
		v.right++
	default:
		v.wrong++
	}
	return nil
}
