package repair

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/split"
)

const (
	// maxPartTokens is the most that a part shows unless the task says
	// otherwise. A larger one is more to repair, and has a longer answer.
	maxPartTokens = 16_000

	// minPart is the size in bytes below which nothing is cut.
	minPart = 200

	// unprovenParts is how many parts try out a size after a larger one has failed.
	unprovenParts = 2
)

// Tally sums up the parts that have been read, to tell what the others will take.
type Tally struct {
	Parts int `json:"parts"`
	Bytes int `json:"bytes"`

	// Spent leaves out their repairs.
	Spent budget.Amount `json:"spent"`
}

func (p *Parts) countRead(part split.Part, branch *State) {
	p.Unproven = p.Unproven && part.Len() < p.Size/4
	p.Read.Parts++
	p.Read.Bytes += part.Len()
	for _, a := range slices.Concat(branch.History[:1], branch.Scoring.Votes) {
		p.Read.Spent = p.Read.Spent.Plus(budget.Amount{Tokens: a.Usage.Tokens(), USD: a.Usage.Cost()})
	}
}

// density is the tokens per byte in samples from all over a text.
func density(text string, count counter) float64 {
	const samples, length = 16, 512
	sample := text
	if len(text) > samples*length {
		var b strings.Builder
		for i := range samples {
			start := i * ((len(text) - length) / (samples - 1))
			b.WriteString(text[start : start+length])
		}
		sample = strings.ToValidUTF8(b.String(), "")
	}
	return float64(max(count(sample), 1)) / float64(max(len(sample), 1))
}

func (r *run) maySplit() bool {
	isText := r.job.shown == nil && len(r.job.Input.Text) >= 2*minPart
	return isText && !r.task.Split.Never && r.whole == nil && !r.hasUnsureValue()
}

// isKnownTooLong reports whether a new job's input is longer than its task or all its models allow.
func (r *run) isKnownTooLong() bool {
	if isNew := len(r.History) == 0 && r.Failed == nil; !isNew || !r.maySplit() {
		return false
	}
	length := int64(len(r.job.Input.Text))
	limit := r.task.Split.Tokens
	mayExceedLimit := limit > 0 && length > limit
	mayExceedContexts := !slices.ContainsFunc(r.steps, func(step Step) bool {
		size := step.Model.Profile().ContextTokens
		return size == 0 || length < size // or else the provider says so
	})
	if !mayExceedLimit && !mayExceedContexts {
		return false
	}
	req, err := r.task.FirstRequest(r.job.Input)
	if err != nil {
		return false // planning the call meets it again
	}
	byDensity := func(count counter) counter {
		return func(text string) int64 { return int64(density(text, count) * float64(len(text))) }
	}
	if mayExceedLimit {
		count := byDensity(newEstimates(r.steps[0].Model.Profile()).tokens)
		shown := req.Messages[len(req.Messages)-1].Text // a template may leave some of the input out
		if min(count(shown), count(r.job.Input.Text)) > limit {
			return true
		}
	}
	prompt := requestFraming + messagesInput(req.Messages, byDensity(openAITokens))
	return mayExceedContexts && !slices.ContainsFunc(r.steps, func(step Step) bool {
		p := step.Model.Profile()
		return prompt+min(r.outputCap(p), usefulCap, p.ContextTokens/8) <= p.ContextTokens
	})
}

func (s *State) wasCutOff() bool { return len(s.History) > 0 && s.History[len(s.History)-1].Cut }

// keepsBeingCutOff reports whether a higher output cap is no cure for a reply that was cut off, and an attempt is left.
func (r *run) keepsBeingCutOff() bool {
	if !r.wasCutOff() || len(r.Pending) > 0 || r.Spent.Attempts >= r.limits.Attempts {
		return false
	}
	last := len(r.History) - 1
	mostOutput := r.steps[r.stepOf(r.Spent.Attempts)].Model.Profile().MaxOutput
	wasTwice := last > 0 && r.History[last-1].Cut
	wasAtMost := mostOutput > 0 && r.History[last].Usage.OutputTokens >= mostOutput
	return r.Shrunk || r.task.Output.Schema() != nil && (wasTwice || wasAtMost)
}

// isDivisiblePart reports whether this run reads a part that its job can cut anew.
func (r *run) isDivisiblePart() bool {
	return r.whole != nil && r.whole.Parts != nil && len(r.job.Input.Text) >= 2*minPart
}

// smaller is the size to try after a text of some length was too long.
func smaller(length int, wasCutOff bool) int {
	if wasCutOff { // it has been paid for, so a second failure is worth avoiding
		return max(length/4, min(length/2, minPart))
	}
	return length / 2
}

// startParts has the input read in parts of at most so many bytes, and reports whether it can be.
func (r *run) startParts(most int) bool {
	if !r.maySplit() {
		return false
	}
	in := r.job.Input
	size := min(r.partSize(), most)
	cutter := split.NewCutter(in.Text, in.IsJSON, size)
	p := &Parts{
		TaskVersion: r.task.Version, Prompt: r.task.parts().promptHash,
		Cutter: cutter, Size: size - cutter.Frame(in.Text), Unproven: most < len(in.Text),
		Unread: []split.Stretch{{Range: cutter.Body}},
	}
	if size < minPart {
		return false
	}
	first, rest := p.cutNext(in.Text, p.Unread)
	if _, err := r.task.FirstRequest(in.part(first)); err != nil || len(rest) == 0 {
		return false
	}

	if r.Shrunk || !r.wasCutOff() { // a cap that has grown is kept
		r.Cap = 0
		r.Floor = 0
	}
	r.Parts = p
	r.Shrunk = false
	r.InFlight = 0 // a claim's word that a first call may have gone out holds for no part
	r.Last = nil
	r.Best = nil
	r.Neighbors = nil
	return true
}

// partSize is the most bytes for a part that leave its model's context room for the prompt, a reply and its repair.
func (r *run) partSize() int {
	p := r.steps[0].Model.Profile()
	count := newEstimates(p).tokens
	perByte := density(r.job.Input.Text, count)
	bytes := func(tokens int64) int { return int(min(float64(tokens)/perByte, math.MaxInt32)) }
	size := max(bytes(cmp.Or(r.task.Split.Tokens, maxPartTokens)), minPart)
	if p.ContextTokens == 0 {
		return size
	}
	room := p.ContextTokens - r.task.parts().promptTokens(p, count)
	return min(size, bytes(room-2*min(r.outputCap(p), room/5)))
}

// cutAnew has a part that was too long read in smaller ones, as all later parts are. It reports whether it can be.
func (r *run) cutAnew(part split.Part, wasCutOff bool) bool {
	p := r.Parts
	text := r.job.Input.Text
	shown := len(part.Text(text)) - p.Cutter.Frame(text)
	size := min(p.Size, smaller(shown, wasCutOff))
	if size < minPart {
		return false
	}
	if first, _ := p.Cutter.Cut(text, part.Stretch, size); len(first.Text(text)) >= len(part.Text(text)) {
		return false
	}
	p.Unproven = p.Unproven || size < p.Size
	p.Size = size
	p.Unread = append(p.Unread, part.Stretch)
	slices.SortFunc(p.Unread, func(a, b split.Stretch) int { return a.Start - b.Start })
	return true
}

// affordParts returns an [ending] if what is left of the budget will not do for the parts that are
// unread, and else how many may be open. Where the budget is tight, the first few show what a part takes.
func (r *run) affordParts() (mayBeOpen int, err error) {
	p := r.Parts
	parts, likely, worst := r.needOfParts()
	ledger := r.ledger()
	ledger.Reserved = budget.Amount{}
	if !ledger.Fits(budget.Reservation{Worst: likely}) {
		return 0, r.cannotAffordParts(parts, likely)
	}
	mayBeOpen = math.MaxInt
	if p.Read.Parts == 0 && !ledger.Fits(budget.Reservation{Worst: worst}) {
		mayBeOpen = min(max(parts/4, 1), SideBySide)
	}
	if p.Unproven {
		mayBeOpen = min(mayBeOpen, unprovenParts)
	}
	return mayBeOpen, nil
}

// needOfParts returns about how many parts have had no reply, what they will take without repairs, and the most
// that their first calls can take. Before any has been read, the replies count as next to nothing.
func (r *run) needOfParts() (parts int, likely, worst budget.Amount) {
	p := r.Parts
	text := r.job.Input.Text
	bytes := 0
	for _, s := range p.Unread {
		bytes += s.Len()
	}
	for n, part := range p.Open {
		if len(r.Branches[n].History) == 0 {
			bytes += part.Len()
		}
	}
	if read := p.Read; read.Parts > 0 {
		share := float64(bytes) / float64(read.Bytes)
		return int(math.Ceil(share * float64(read.Parts))), scaled(read.Spent, share), budget.Amount{}
	}

	// The first part has no opening or overlap before it, so the next is the better sample.
	sample, rest := p.cutNext(text, []split.Stretch{{Range: p.Cutter.Body}})
	if len(rest) > 0 && rest[0].Len() > p.Size {
		sample, _ = p.cutNext(text, rest)
	}
	share := float64(bytes) / float64(sample.Len())
	parts = int(math.Ceil(share))
	shown := float64(len(sample.Text(text))) * share
	profile := r.steps[r.stepOf(0)].Model.Profile()
	need := func(count counter, output int64) budget.Amount {
		input := int64(parts)*r.task.parts().promptTokens(profile, count) + int64(shown*density(text, count))
		return budget.Call{Input: input, Output: int64(parts) * output, Price: profile.Price}.Worst()
	}
	return parts, need(openAITokens, budget.MinOutput), need(mostTokens, r.outputCap(profile))
}

func scaled(a budget.Amount, factor float64) budget.Amount {
	const most = math.MaxInt64 / 2
	return budget.Amount{
		Tokens: int64(min(float64(a.Tokens)*factor, most)),
		USD:    budget.USD(min(float64(a.USD)*factor, most)),
	}
}

func (r *run) cannotAffordParts(parts int, need budget.Amount) error {
	unread := fmt.Sprintf("the input is read in parts, and the %d or so that are unread need about", parts)
	if left := r.limits.Tokens - r.Spent.Usage.Tokens(); r.limits.Tokens > 0 && need.Tokens > left {
		detail := fmt.Sprintf("%s %d tokens; %d of %d are left", unread, need.Tokens, max(left, 0), r.limits.Tokens)
		return &ending{ReasonTokens, detail + ": raise the task's `budget.tokens`"}
	}
	left := max(r.limits.USD-r.Spent.Usage.Cost(), 0)
	return &ending{ReasonUSD, fmt.Sprintf("%s $%.4f; $%v of $%v is left", unread, need.USD.Float(), left, r.limits.USD)}
}

// FirstRequestsOfParts yields the first request of each part of a job that [Task.Next] has only just begun.
// It yields nothing for an input that is read whole.
func (t *Task) FirstRequestsOfParts(job Job) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		p := job.State.Parts
		if p == nil {
			return
		}
		in := Input{Text: job.Text()}
		for unread := []split.Stretch{{Range: p.Cutter.Body}}; len(unread) > 0; {
			var part split.Part
			part, unread = p.cutNext(in.Text, unread)
			req, err := t.parts().later.FirstRequest(in.part(part))
			if err != nil || !yield(req) {
				return
			}
		}
	}
}
