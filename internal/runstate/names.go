package runstate

import (
	"fmt"
	"strconv"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/store"
)

// namer gives each row of one reading of the input the id under which its job is stored.
type namer struct {
	// known has the keys that the folder has work for.
	known map[store.Digest]bool

	// inputs has the input that each id first came with.
	inputs map[store.Digest]store.Digest

	// repeats counts the rows without ids, by their content.
	repeats map[string]int
}

// named reads the records, each under its job's id.
func named(records jobfile.Records, known map[store.Digest]bool) jobfile.Records {
	return func(yield func(jobfile.Record, error) bool) {
		n := namer{known: known, inputs: map[store.Digest]store.Digest{}, repeats: map[string]int{}}
		for r, err := range records {
			if err == nil && r.Err == nil {
				n.name(&r)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func (n *namer) name(r *jobfile.Record) {
	if r.Unnamed {
		n.nameByContent(r)
		return
	}
	ref := refOf(&r.Job)
	first, taken := n.inputs[ref.key]
	if !taken {
		n.inputs[ref.key] = ref.input
	} else if first != ref.input {
		r.OwnID = r.Job.ID
		r.Job.ID = wire.ID(fmt.Sprintf("%.*s#%x", wire.MaxIDBytes/5, r.Job.ID, ref.input[:6]))
	}
}

// nameByContent makes an id that no change to another row affects.
// A row keeps the id that its place gives it only if there is work under that.
func (n *namer) nameByContent(r *jobfile.Record) {
	if n.known[keyOf(r.Job.ID)] {
		return
	}
	content := r.Digest()
	n.repeats[content]++
	r.Job.ID = wire.ID(content + "-" + strconv.Itoa(n.repeats[content]))
}
