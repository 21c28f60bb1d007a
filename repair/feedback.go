package repair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

const (
	maxProblems      = 100 // kept per attempt
	maxShownProblems = 12  // sent to the model
	maxMessageBytes  = 1500
	cutReplyShown    = 300  // bytes of a cut-off reply that are sent back
	proseShown       = 1000 // bytes around a value that are always sent back

	// emptyReply stands for no text at all, which servers refuse as a message.
	emptyReply = "(empty)"
)

// tidy bounds and sorts problems. Those of rules and grounding are cut first: a
// reviewer may overrule them, so they must not hide any other.
func tidy(problems []Problem) []Problem {
	if len(problems) > maxProblems {
		rank := map[string]int{CheckRule: 1, CheckGrounded: 1}
		slices.SortStableFunc(problems, func(a, b Problem) int { return rank[a.Check] - rank[b.Check] })
		problems = problems[:maxProblems]
	}
	for i := range problems {
		p := &problems[i]
		p.Path = jsonvalue.Clip(p.Path, maxMessageBytes)
		p.Message = jsonvalue.Clip(p.Message, maxMessageBytes)
		p.Check = cmp.Or(p.Check, CheckCustom)
	}
	slices.SortFunc(problems, func(a, b Problem) int {
		byPath := slices.CompareFunc(strings.Split(a.Path, "/"), strings.Split(b.Path, "/"), compareTokens)
		return cmp.Or(byPath, strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}

// compareTokens puts list indexes first, by value.
func compareTokens(a, b string) int {
	size := func(s string) int {
		if strings.Trim(s, "0123456789") == "" {
			return len(s)
		}
		return maxMessageBytes
	}
	return cmp.Or(size(a)-size(b), strings.Compare(a, b))
}

func listProblems(problems []Problem) string {
	var b strings.Builder
	for i, p := range problems {
		if i == maxShownProblems {
			fmt.Fprintf(&b, "- and %d more\n", len(problems)-i)
			break
		}
		b.WriteString("- " + p.Describe() + "\n")
	}
	return b.String()
}

// exchange is a bad reply as it is shown to the model, and its problems.
type exchange struct{ reply, problems string }

func (e exchange) messages(ask string) []Message {
	return []Message{{Assistant, e.reply}, {User, "Problems:\n" + e.problems + ask}}
}

// exchange returns attempt i as the model is to see it.
func (s *State) exchange(i int) exchange {
	a := s.History[i]
	switch {
	case s.showsLastValue(i):
		return exchange{string(s.Last.JSON), listProblems(s.Last.Problems)}
	case a.Cut:
		return exchange{cmp.Or(jsonvalue.Clip(a.Reply, cutReplyShown), emptyReply), listProblems(a.Problems)}
	case strings.TrimSpace(a.Reply) == "":
		return exchange{emptyReply, listProblems(a.Problems)}
	}
	return exchange{a.Reply, listProblems(a.Problems)}
}

// showsLastValue reports whether the newest value is shown in place of reply i. A patch means nothing alone, and
// long reasoning need not be paid for twice.
func (s *State) showsLastValue(i int) bool {
	if s.Last == nil || i != len(s.History)-1 {
		return false
	}
	a := s.History[i]
	isMostlyProse := s.Last.Attempt == i && len(a.Reply) > 2*len(s.Last.JSON)+proseShown
	return a.Patch || isMostlyProse
}

// showMistakes returns the messages that follow the input in a full repair: the last bad reply, or all of them.
func (s *State) showMistakes(kind Feedback) (messages []Message) {
	first := len(s.History) - 1
	if kind == FeedbackHistory {
		first = 0
	}
	for i := first; i < len(s.History); i++ {
		messages = append(messages, s.exchange(i).messages("Reply again in full, corrected.")...)
	}
	return messages
}

// warmer moves a temperature toward 1, a little further for each repeat.
func warmer(t float64, repeats int) float64 {
	return t + max(1-t, 0)*float64(repeats)/float64(repeats+1)
}
