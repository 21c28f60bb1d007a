package quality

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// TestPatches has the model repair a scripted invoice with one bad field, by a patch and by a rewrite.
func TestPatches(t *testing.T) {
	model := liveModel(t)
	for _, lines := range []int{5, 15, 50} {
		t.Run(fmt.Sprint(lines, "_lines"), func(t *testing.T) {
			d := example(t, "invoice", 60+25*lines)
			tallies := []repairs{{mode: repair.PatchAlways}, {mode: repair.PatchNever}}
			var size int
			for n := range *sampleSize {
				c := spoiltInvoice(lines, n)
				size += len(c.reply)
				for i, r := range tallies {
					compiled := d.task(t, "budget: {attempts: 2}\npatch: "+string(r.mode))
					_, state := run(t, compiled, &scriptedFirst{model, c.reply}, c.Case)
					tallies[i].add(t, c, state)
				}
			}
			printRow("Lines", "Bytes", "Patch", "Cases", "Repaired right", "Good fields damaged", "Output tokens per repair")
			for _, r := range tallies {
				printRow(lines, size / *sampleSize, r.mode, *sampleSize, r.right, r.damaged, r.tokens/int64(*sampleSize))
			}
		})
	}
}

// scriptedFirst gives one reply of its own, and leaves the rest to the model.
type scriptedFirst struct {
	repair.Model
	reply string
}

func (m *scriptedFirst) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if slices.ContainsFunc(req.Messages, func(m repair.Message) bool { return m.Role == repair.Assistant }) {
		return m.Model.Complete(ctx, req)
	}
	return repair.Reply{Text: m.reply}, nil
}

// A spoilt case has a first reply that is right but for the field at path.
type spoilt struct {
	eval.Case
	reply, path string

	// fields is the right value of each field, by path.
	fields map[string]any
}

// spoiltInvoice makes the nth invoice of a size. In turn, an amount is null or a description is not the document's.
func spoiltInvoice(lines, n int) spoilt {
	materials := []string{"Oak", "Steel", "Brass", "Glass", "Pine", "Copper", "Rubber"}
	things := []string{"shelf", "hook", "frame", "panel", "handle", "ring", "tray", "pipe"}
	random := rand.New(rand.NewPCG(uint64(lines), uint64(n)))
	money := func(cents int) json.Number { return json.Number(fmt.Sprintf("%d.%02d", cents/100, cents%100)) }

	c := spoilt{fields: map[string]any{"/vendor": "Quay Supplies"}}
	text, total, bad := "Quay Supplies\n", 0, random.IntN(lines)
	var items []string
	for i, pick := range random.Perm(len(materials) * len(things))[:lines] {
		description, cents := materials[pick/len(things)]+" "+things[pick%len(things)], 100*(1+random.IntN(9))+10*(1+random.IntN(9))+5
		at, amount := fmt.Sprint("/lines/", i), money(cents)
		c.fields[at+"/description"], c.fields[at+"/amount"] = description, amount
		text, total = text+fmt.Sprintln(description, amount), total+cents
		if i == bad && n%2 == 0 {
			c.path, amount = at+"/amount", "null"
		} else if i == bad {
			c.path, description = at+"/description", strings.Replace(description, " ", " wall ", 1)
		}
		items = append(items, fmt.Sprintf(`{"description":%q,"amount":%s}`, description, amount))
	}
	c.fields["/total"] = money(total)
	c.reply = fmt.Sprintf(`{"vendor":"Quay Supplies","lines":[%s],"total":%s}`, strings.Join(items, ","), money(total))
	c.Case = newCase(c.path, fmt.Sprint(text, "Total ", money(total)), nil)
	return c
}

// repairs sums up the second attempts of one mode.
type repairs struct {
	mode           repair.Patch
	right, damaged int
	tokens         int64
}

func (r *repairs) add(t *testing.T, c spoilt, s *repair.State) {
	if len(s.History) != 2 || s.History[1].Patch != (r.mode == repair.PatchAlways) {
		t.Fatalf("patch: %s led to the attempts %+v", r.mode, s.History)
	}
	r.tokens += s.History[1].Usage.OutputTokens
	_, value, err := jsonvalue.Parse(string(s.Last.JSON))
	must(t, err)
	right := len(s.History[1].Problems) == 0
	for path, want := range c.fields {
		if got, _ := jsonvalue.At(value, path); !jsonvalue.Equal(got, want) {
			if right = false; path != c.path {
				r.damaged++
			}
		}
	}
	if right {
		r.right++
	}
}
