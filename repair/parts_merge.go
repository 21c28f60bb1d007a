package repair

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/split"
)

// CheckConflict is the [Problem.Check] of a place at which the parts of a long input do not give one value.
const CheckConflict = "conflict"

// maxShownValue is the most bytes of a conflicting value that a message quotes.
const maxShownValue = 200

// mergeParts returns the outcome of a job whose parts have all been read,
// or nothing once a call to settle conflicts or to confirm a yes is pending.
func (r *run) mergeParts(ctx context.Context) (*Outcome, error) {
	read, settlement := r.Parts.values()
	if len(read) == 0 {
		return nil, &ending{ReasonUnmerged, "the model says that no part of the input tells the answer"}
	}
	doc := split.Document{Text: r.job.Input.Text, IsJSON: r.job.Input.IsJSON, Schema: r.task.parts().schema}
	for _, part := range read {
		doc.Readings = append(doc.Readings, split.Reading{Part: part.Part, Value: part.Value})
	}
	if settlement != nil {
		doc.Settlement = settlement.Value
	}
	merged := split.Merge(doc)
	if len(merged.Conflicts) > 0 && settlement == nil {
		if err := r.askToSettle(ctx, merged); err != nil || len(r.Pending) > 0 {
			return nil, err
		}
	}
	if len(merged.Conflicts) == 0 {
		if err := r.askToConfirm(ctx, merged); err != nil || len(r.Parts.Open) > 0 {
			return nil, err
		}
	}

	unconfirmed := r.Parts.unconfirmed()
	v, err := r.judgeMerged(ctx, merged, read, unconfirmed)
	if err != nil {
		return nil, err
	}
	r.Best = &Candidate{JSON: v.Value.JSON, Problems: v.Problems, Evidence: v.Evidence}
	switch {
	case len(merged.Conflicts) > 0:
		return nil, &ending{ReasonUnmerged, "the parts of the input give values that conflict"}
	case len(unconfirmed) > 0:
		return nil, &ending{ReasonUnmerged, "a part of the input gives a yes that is not confirmed"}
	case len(v.Problems) > 0:
		return nil, &ending{ReasonUnmerged, "the merged value of the input's parts fails the task's checks"}
	}
	if c := r.task.Confidence; c != nil {
		r.Best.Score = scoreMerged(merged, read, settlement)
		if *r.Best.Confidence < c.Min {
			return nil, &ending{ReasonUnsure, "it is that of the least sure part"}
		}
	}
	return r.acceptUnlessFlagged(ctx, v)
}

// values returns the parts that gave a value, in the order of the text, and the one that was to settle conflicts.
func (p *Parts) values() (read []*EndedPart, settlement *EndedPart) {
	for i := p.Outdated; i < len(p.Ended); i++ {
		switch part := &p.Ended[i]; {
		case part.Settles:
			settlement = part
		case part.Value != nil:
			read = append(read, part)
		}
	}
	slices.SortFunc(read, func(a, b *EndedPart) int { return a.Start - b.Start })
	return read, settlement
}

// passagesSize is the most bytes of passages that one call shows.
func (r *run) passagesSize() int {
	const leastRoom = 4000 // for parts that are small only so that their answers are
	return max(r.Parts.Size, min(leastRoom, r.partSize()))
}

// askToSettle makes the call pending that shows the passages of the conflicts, unless it could not settle them all.
func (r *run) askToSettle(ctx context.Context, merged split.Merged) error {
	passages, areFound := merged.Passages(r.passagesSize())
	if !areFound {
		return nil
	}
	if _, err := r.task.FirstRequest(r.job.Input.part(passages)); err != nil {
		return nil //nolint:nilerr // its template needs JSON, so the conflicts stand
	}
	question := "These passages give different values:\n"
	for _, c := range merged.Conflicts {
		question += "- " + Problem{Path: c.Path, Message: listValues(c)}.Describe() + "\n"
	}
	question += "Reply with the one that holds for the whole document. Give neither if the passages leave it open."
	_, err := r.stepPart(ctx, r.Parts.open(OpenPart{Part: passages, Question: question}))
	return err
}

func listValues(c split.Conflict) string {
	var values []string
	for _, value := range c.Values {
		values = append(values, jsonvalue.Clip(string(value), maxShownValue))
	}
	return strings.Join(values, " or ")
}

// judgeMerged runs the checks that the parts have not passed already.
func (r *run) judgeMerged(
	ctx context.Context, merged split.Merged, read []*EndedPart, unconfirmed []Problem,
) (Verdict, error) {
	reading := r.task.Output.Read(r.task.ReplyFor(merged.Value), false)
	for _, c := range merged.Conflicts {
		message := "the parts of the input give " + listValues(c)
		if len(c.Values) == 1 {
			message = "the parts of the input leave it unclear how often it has this item: " + listValues(c)
		}
		reading.Problems = append(reading.Problems, Problem{Path: c.Path, Message: message, Check: CheckConflict})
	}
	reading.Problems = append(reading.Problems, unconfirmed...)
	for _, part := range read {
		reading.Fixes = append(reading.Fixes, slices.DeleteFunc(
			slices.Clone(part.History[len(part.History)-1].Fixes), func(f Fix) bool { return !needsRescue(f) })...)
	}

	judge := r.task.withOutput(r.task.Output)
	isAsRead := r.Parts.TaskVersion == r.task.Version && string(reading.Value.JSON) == string(merged.Value)
	if isAsRead {
		judge.Checks = slices.DeleteFunc(slices.Clone(judge.Checks), judgesParts)
	}
	timed, cancel := r.job.WithDeadline(ctx)
	defer cancel()
	v, err := judge.check(timed, r.job.Input, reading)
	if errors.Is(err, ErrTooLarge) {
		return v, r.tooLargeToCheck(0, v, err)
	}
	evidence := quotedEvidence(merged)
	if isAsRead {
		evidence = append(foundEvidence(merged, read), evidence...)
	}
	v.Evidence = append(inCodePoints(evidence, r.job.Input.Text), v.Evidence...)
	return v, endIfLate(ctx, timed, err)
}

// inSource turns evidence in the code points of a part's text into that in the bytes of the whole text.
func inSource(evidence []Span, part split.Part, text string) []Span {
	if len(evidence) == 0 {
		return nil
	}
	offsets := make([]int, 0, len(text)+1)
	for offset := range text {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, len(text))
	var spans []Span
	for _, s := range evidence {
		if s.Start >= 0 && s.Start < s.End && s.End < len(offsets) {
			last := part.Source(offsets[s.End] - 1)
			spans = append(spans, Span{Path: s.Path, Start: part.Source(offsets[s.Start]), End: last + 1})
		}
	}
	return spans
}

// foundEvidence gives each value the place that the earliest part to have it found, in bytes.
func foundEvidence(merged split.Merged, read []*EndedPart) (evidence []Span) {
	found := map[split.Origin]Span{}
	for i, part := range read {
		for _, span := range part.Evidence {
			found[split.Origin{Reading: i, Path: span.Path}] = span
		}
	}
	for path, origins := range merged.Origins() {
		if len(origins) == 0 {
			continue
		}
		if span, ok := found[origins[0]]; ok {
			span.Path = path
			evidence = append(evidence, span)
		}
	}
	return evidence
}

// quotedEvidence gives each yes or no the place of its quote, in bytes.
func quotedEvidence(merged split.Merged) (evidence []Span) {
	for path, quote := range merged.Quotes() {
		evidence = append(evidence, Span{Path: path, Start: quote.Start, End: quote.End})
	}
	return evidence
}

// inCodePoints turns evidence in the bytes of a text into that in its code points.
func inCodePoints(evidence []Span, text string) []Span {
	var offsets []*int
	for i := range evidence {
		offsets = append(offsets, &evidence[i].Start, &evidence[i].End)
	}
	slices.SortFunc(offsets, func(a, b *int) int { return *a - *b })
	bytes, codePoints := 0, 0
	for _, offset := range offsets {
		codePoints += utf8.RuneCountInString(text[bytes:*offset])
		bytes = *offset
		*offset = codePoints
	}
	return evidence
}

// scoreMerged makes the value as sure as its least sure part, and each field as sure as the least sure of its readings.
// What no single reading vouches for, such as a list's being complete or a yes that no part gave, scores as the whole.
func scoreMerged(merged split.Merged, read []*EndedPart, settlement *EndedPart) Score {
	whole := 1.0
	for _, part := range append(slices.Clone(read), settlement) {
		if part != nil && part.Confidence == nil {
			whole = 0
		} else if part != nil {
			whole = min(whole, *part.Confidence)
		}
	}
	value := parseValue(merged.Value).Data
	fields := map[string]float64{}
	for path, origins := range merged.Origins() {
		fields[path] = whole
		if field, _ := jsonvalue.At(value, path); len(origins) == 0 || !isStated(field) {
			continue
		}
		fields[path] = 1
		for _, origin := range origins {
			fields[path] = min(fields[path], read[origin.Reading].FieldConfidence[origin.Path])
		}
		if settlement != nil {
			if score, isSettled := settlement.FieldConfidence[path]; isSettled {
				fields[path] = min(fields[path], score)
			}
		}
	}
	delete(fields, "")
	return Score{Confidence: &whole, FieldConfidence: fields}
}

func isStated(field any) bool {
	switch field.(type) {
	case nil, map[string]any, []any:
		return false
	}
	return field != false
}
