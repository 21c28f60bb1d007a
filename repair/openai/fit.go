package openai

import (
	"regexp"
	"strconv"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/internal/lazy"
)

// noCapFits is the [repair.CallError.FitOutput] of a request whose input alone is too large.
const noCapFits = -1

var (
	statesLimit = lazy.Regexp(
		`(?:limit|(?:context|model) (?:length|size)(?: is| of| is only)?|tokens >|\d >) \(?(\d+)|` +
			`max_model_len\D{1,20}(\d+)`)
	statesInput = lazy.Regexp(`(\d+) (?:in the messages|in your prompt|of text input|input tokens)|` +
		`(?:resulted in|too long:|limit:|request \() ?(\d+)`)
	statesTotal    = lazy.Regexp(`requested:? (?:about )?(\d+)`)
	statesOverflow = lazy.Regexp(
		`prompt (is )?too long|exceed_context_size|too_many_prompt_tokens|input token count`)
	statesMaxCap = lazy.Regexp(`(?:at most|equal to|less than|\[1,|>) \W?(\d+)`)

	// vLLM refuses a cap above the context before it counts the prompt, and
	// stops counting at the first token that does not fit.
	statesNoCount = lazy.Regexp(
		`greater than max_model_len|at least \d+ input tokens|upper bound for|you passed \d+`)
)

// fitOutput works out from a provider's words a lower cap that would fit. It is zero when they do not tell.
func (c *call) fitOutput(cause, words string) int64 {
	limit := number(statesLimit(), words)
	input := number(statesInput(), words)
	total := number(statesTotal(), words)
	var fit int64
	switch {
	case cause == causeRequestTooLarge || statesOverflow().MatchString(words):
		return noCapFits
	case cause == causeOutputLimit:
		fit = number(statesMaxCap(), words)
		if fit == 0 {
			return 0
		}
	case limit > 0 && statesNoCount().MatchString(words):
		fit = c.nextCap(limit)
	case cause == causeContextLength && limit > 0 && input > 0 && input != limit:
		fit = limit - input
	case limit > 0 && total > limit:
		fit = c.maxOutput - (total - limit)
	default:
		return 0
	}
	switch {
	case fit < budget.MinOutput:
		return noCapFits
	case fit >= c.maxOutput:
		return 0
	}
	return fit
}

// nextCap is the cap to try in a context of that size, when the prompt's count is
// unknown: one that surely fits, or else half of the most that still might.
func (c *call) nextCap(size int64) int64 {
	half := min(c.maxOutput, size-c.leastInput()) / 2
	if sure := size - c.mostInput(); half < sure && sure < c.maxOutput {
		return sure
	}
	return half
}

// number returns the last number that pattern captures in its first match, or zero.
func number(pattern *regexp.Regexp, words string) int64 {
	var last int64
	for _, group := range pattern.FindStringSubmatch(words) {
		if n, err := strconv.ParseInt(group, 10, 64); err == nil {
			last = n
		}
	}
	return last
}
