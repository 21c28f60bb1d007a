package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/emend/emend/repair/split"
)

// Split says when an input is read in parts. With the zero value that is
// when it fits none of the task's models, or when its answer keeps being cut off.
type Split struct {
	// Never has such an input end as a fallback.
	Never bool

	// Tokens, unless zero, is the most of an input that one call shows, by a high estimate.
	Tokens int64
}

// Parts is the state of a job whose input is read in parts. Each part is a branch.
type Parts struct {
	// TaskVersion is that of the task when the reading began, and Prompt a hash of what parts are asked.
	TaskVersion string `json:"task_version,omitzero"`
	Prompt      string `json:"prompt"`

	// Size is the most bytes that the next part shows. Unproven says that no part of that size has passed yet.
	Cutter   split.Cutter `json:"cutter"`
	Size     int          `json:"size"`
	Unproven bool         `json:"unproven,omitzero"`

	// Unread is in the order of the text. Open has the parts under way by their numbers, of which Begun is the latest.
	Unread []split.Stretch  `json:"unread,omitempty"`
	Open   map[int]OpenPart `json:"open,omitempty"`
	Begun  int              `json:"begun,omitzero"`

	// Ended is only ever appended to, so a store need write each entry just once.
	// The first Outdated of them answered another prompt.
	Ended    []EndedPart `json:"ended,omitempty"`
	Outdated int         `json:"outdated,omitzero"`

	// Replies counts those in Ended.
	Replies int `json:"replies,omitzero"`

	Read Tally `json:"read,omitzero"`
}

// OpenPart is a part that is being read.
type OpenPart struct {
	split.Part

	// Question is empty unless the part is the passages that are to settle conflicts.
	Question string `json:"question,omitzero"`

	// Confirms is empty unless the part is the passages that are to confirm the yes at that path.
	Confirms string `json:"confirms,omitzero"`
}

// EndedPart is a part that needs no more calls.
type EndedPart struct {
	split.Part

	// Value is nil for a part that had nothing to say, or failed, or was cut anew.
	Value   json.RawMessage `json:"value,omitzero"`
	Settles bool            `json:"settles,omitzero"`

	// Doubt says why the yes at the path Confirms was not confirmed, or is empty.
	Confirms string `json:"confirms,omitzero"`
	Doubt    string `json:"doubt,omitzero"`

	// Evidence is in bytes of the whole text.
	Evidence []Span `json:"evidence,omitempty"`
	Score

	History []Attempt `json:"history,omitempty"`
	Votes   []Attempt `json:"votes,omitempty"`
}

// readParts is the step of a job in parts. It judges the open ones, begins more
// as far as there is room, and merges their values once all have been read.
func (r *run) readParts(ctx context.Context) (*Outcome, error) {
	if prompt := r.task.parts().promptHash; r.Parts.Prompt != prompt {
		r.restartParts(prompt)
	}
	isFull := false
	for _, n := range slices.Sorted(maps.Keys(r.Parts.Open)) {
		waits, err := r.stepPart(ctx, n)
		if err != nil {
			return nil, err
		}
		isFull = isFull || waits
	}
	if !isFull {
		if err := r.beginParts(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.Parts.Open) > 0 || len(r.Parts.Unread) > 0 {
		return nil, nil
	}
	return r.mergeParts(ctx)
}

// restartParts sets aside all that has been read, since the task now asks for something else.
func (r *run) restartParts(prompt string) {
	p := r.Parts
	for _, n := range slices.Sorted(maps.Keys(p.Open)) {
		r.endPart(n, EndedPart{})
	}
	p.TaskVersion = r.task.Version
	p.Prompt = prompt
	p.Outdated = len(p.Ended)
	p.Read = Tally{}
	p.Unread = []split.Stretch{{Range: p.Cutter.Body}}
}

func (r *run) beginParts(ctx context.Context) error {
	p := r.Parts
	if len(p.Unread) == 0 {
		return nil
	}
	mayBeOpen, err := r.affordParts()
	if err != nil {
		return err
	}
	for len(p.Unread) > 0 && len(p.Open) < mayBeOpen {
		var part split.Part
		part, p.Unread = p.cutNext(r.job.Input.Text, p.Unread)
		waits, err := r.stepPart(ctx, p.open(OpenPart{Part: part}))
		if waits || err != nil {
			return err
		}
	}
	return nil
}

// cutNext returns the first part of some stretches, and what is left of them.
func (p *Parts) cutNext(text string, unread []split.Stretch) (split.Part, []split.Stretch) {
	part, rest := p.Cutter.Cut(text, unread[0], p.Size)
	if rest.Len() == 0 {
		return part, unread[1:]
	}
	return part, append([]split.Stretch{rest}, unread[1:]...)
}

func (p *Parts) open(part OpenPart) int {
	if p.Open == nil {
		p.Open = map[int]OpenPart{}
	}
	p.Begun++
	p.Open[p.Begun] = part
	return p.Begun
}

// partRun returns the branch that reads an open part.
func (r *run) partRun(n int) *run {
	part := r.Parts.Open[n]
	in := r.job.Input.part(part.Part)
	_, isBegun := r.Branches[n]
	b := r.branch(n, r.task.forPart(part, in, r.Parts.isFirst(part.Part)), in)
	if !isBegun {
		b.Cap = r.Cap
	}
	if part.Question != "" {
		b.limits.Attempts = 1
		b.steps = slices.Clone(b.steps)
		for i := range b.steps {
			b.steps[i].Instructions = joinLines(b.steps[i].Instructions, part.Question)
		}
	}
	return b
}

func (in Input) part(p split.Part) Input {
	return Input{Text: p.Text(in.Text), IsJSON: p.Form != split.Plain}
}

func (p *Parts) isFirst(part split.Part) bool {
	return part.Len() > 0 && part.Start == p.Cutter.Body.Start
}

// stepPart takes an open part one step on, and reports whether its call has to wait for room.
func (r *run) stepPart(ctx context.Context, n int) (waits bool, err error) {
	part := r.Parts.Open[n]
	b := r.partRun(n)
	out, waits, err := r.stepBranch(ctx, n, b)
	switch {
	case err != nil || waits:
		return waits, err
	case out == nil:
		call := &r.Pending[len(r.Pending)-1]
		call.Shown = part.Shown
		if (part.Question != "" || part.Confirms != "") && call.Purpose == PurposeFirst {
			call.Purpose = PurposeSettle
		}
	case part.Confirms != "":
		r.endPart(n, EndedPart{Confirms: part.Confirms, Doubt: doubtIn(out)})
	case part.Question != "": // if it settles nothing, the conflicts stand
		r.endPart(n, EndedPart{Settles: true, Value: out.Value, Score: out.Score})
	case out.Status != Fallback:
		r.Parts.countRead(part.Part, b.State)
		evidence := inSource(out.Evidence, part.Part, b.job.Input.Text)
		r.endPart(n, EndedPart{Value: out.Value, Evidence: evidence, Score: out.Score})
	case b.hasNothingToSay():
		r.Parts.countRead(part.Part, b.State)
		r.endPart(n, EndedPart{})
	default:
		r.endPart(n, EndedPart{})
		if out.Reason != ReasonTooLarge || !r.cutAnew(part.Part, b.wasCutOff()) {
			return false, r.partFailed(n, part.Part, out)
		}
	}
	return false, nil
}

// endPart moves an open part, with its replies, to the ended ones.
func (r *run) endPart(n int, ended EndedPart) {
	p := r.Parts
	ended.Part = p.Open[n].Part
	if branch := r.Branches[n]; branch != nil {
		ended.History = ofPart(n, branch.History)
		ended.Votes = ofPart(n, branch.Scoring.Votes)
		p.Replies += branch.Replies()
	}
	p.Ended = append(p.Ended, ended)
	delete(p.Open, n)
	delete(r.Branches, n)
}

// ofPart returns a copy of some attempts, marked as those of part n. A part's score is not that of the job's value.
func ofPart(n int, attempts []Attempt) []Attempt {
	attempts = slices.Clone(attempts)
	for i := range attempts {
		attempts[i].Part = n
		attempts[i].Confidence = nil
	}
	return attempts
}

func (r *run) partFailed(n int, part split.Part, out *Outcome) error {
	text := r.job.Input.Text
	start := utf8.RuneCountInString(text[:part.Start])
	end := start + utf8.RuneCountInString(text[part.Start:part.End])
	detail := fmt.Sprintf("part %d, characters %d to %d: %s", n, start, end, out.Detail)
	if first := out.Problems[0]; first.Message != out.Detail {
		detail += "; " + first.Describe()
	}
	return &ending{out.Reason, detail}
}

// partReplies returns the attempts and the votes of all parts, each part's together.
func (s *State) partReplies() (history, votes []Attempt) {
	if s.Parts == nil {
		return nil, nil
	}
	for _, part := range s.Parts.Ended {
		history = append(history, part.History...)
		votes = append(votes, part.Votes...)
	}
	for _, n := range slices.Sorted(maps.Keys(s.Branches)) {
		history = append(history, ofPart(n, s.Branches[n].History)...)
		votes = append(votes, ofPart(n, s.Branches[n].Scoring.Votes)...)
	}
	return history, votes
}

// addParts completes the outcome of a job in parts. Its attempts are the most that any part took.
func (s *State) addParts(out *Outcome) {
	_, votes := s.partReplies()
	out.Votes = append(out.Votes, votes...)
	out.Parts = s.Parts.Read.Parts
	for _, part := range s.Parts.Ended {
		out.Attempts = max(out.Attempts, len(part.History))
	}
	for _, branch := range s.Branches {
		out.Attempts = max(out.Attempts, branch.Spent.Attempts)
	}
	if s.Best != nil && len(out.History) > 0 {
		out.History[len(out.History)-1].Confidence = s.Best.Confidence
	}
}
