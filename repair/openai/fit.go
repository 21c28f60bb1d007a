package openai

import (
	"regexp"
	"strconv"

	"github.com/emend/emend/budget"
)

// noCapFits is the [repair.CallError.FitOutput] of a request whose input alone is too large.
const noCapFits = -1

var (
	statesLimit = regexp.MustCompile(`(?:limit|(?:context|model) (?:length|size)(?: is| of| is only)?|tokens >|\d >) \(?(\d+)`)
	statesInput = regexp.MustCompile(`(\d+) (?:in the messages|in your prompt|of text input|input tokens)|` +
		`(?:resulted in|too long:|limit:|request \() ?(\d+)`)
	statesTotal    = regexp.MustCompile(`requested:? (?:about )?(\d+)`)
	statesOverflow = regexp.MustCompile(`prompt (is )?too long|exceed_context_size|too_many_prompt_tokens|input token count`)
	statesMaxCap   = regexp.MustCompile(`(?:at most|equal to|less than|\[1,|>) \W?(\d+)`)
)

// fitOutput works out from a provider's words what cap would have fitted, in
// place of the one that was asked.
func fitOutput(cause, words string, asked int64) int64 {
	var fit int64
	limit, input, total := number(statesLimit, words), number(statesInput, words), number(statesTotal, words)
	switch {
	case cause == causeRequestTooLarge || statesOverflow.MatchString(words):
		return noCapFits
	case cause == causeOutputLimit:
		if fit = number(statesMaxCap, words); fit == 0 {
			return 0
		}
	case cause == causeContextLength && limit > 0 && input > 0 && input != limit:
		fit = limit - input
	case limit > 0 && total > limit:
		fit = asked - (total - limit)
	default:
		return 0
	}
	switch {
	case fit < budget.MinOutput:
		return noCapFits
	case fit >= asked:
		return 0
	}
	return fit
}

// number returns the last number that pattern captures in its first match, or zero.
func number(pattern *regexp.Regexp, words string) (n int64) {
	for _, group := range pattern.FindStringSubmatch(words) {
		if v, err := strconv.ParseInt(group, 10, 64); err == nil {
			n = v
		}
	}
	return n
}
