package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/repair"
)

// inPlainWords is an error as a reviewer reads it.
func inPlainWords(err error) string {
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && errors.As(err, new(badRequest)) {
		why := "is not of the right kind"
		if bad.Err != nil {
			why = "cannot be used: " + bad.Err.Error()
		}
		return fmt.Sprintf("%.80s %s", cmp.Or(bad.JSONPointer.LastToken(), "the request"), why)
	}
	for _, silent := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrConnectionClosed,
	} {
		if errors.Is(err, silent) {
			return "the NATS server or a validator does not answer: try again in a moment"
		}
	}
	return err.Error()
}

var reasonTitles = map[repair.Reason]string{
	repair.ReasonUnsure: "Unsure", repair.ReasonUnreadable: "Unreadable",
	repair.ReasonUnmerged: "Parts do not fit together",
	repair.ReasonAttempts: "Failed its checks", repair.ReasonFlagged: "Flagged", repair.ReasonTokens: "Out of tokens",
	repair.ReasonUSD: "Out of money", repair.ReasonTimeout: "Out of time", repair.ReasonDeadline: "Past its deadline",
	repair.ReasonRefused: "Model refused", repair.ReasonTooLarge: "Too large", repair.ReasonProvider: "Provider error",
	wire.ReasonCrashed: "Crashed", wire.ReasonBadJob: "Bad job", wire.ReasonIDConflict: "Id conflict",
	wire.ReasonOutdated: "Approved before the task changed", wire.ReasonReopened: "Reopened",
	wire.ReasonAbandoned: "Its caller has gone",
}

func reasonTitle(reason any) string {
	return cmp.Or(reasonTitles[repair.Reason(fmt.Sprint(reason))], title(reason))
}

// holdTitles has the causes whose own words would say too little.
var holdTitles = map[string]string{
	"bad_key": "The provider refuses the API key", "forbidden": "The provider refuses access",
	"tls": "No secure connection to the provider", "unreachable": "The provider cannot be reached",
	"failing": "Paused, since too many jobs fail", "promise_broken": "Paused, since audits find too many errors",
	"check_down": "A validator does not answer", "disk": "The disk cannot be written",
	"no_worker": "Nothing is running", "outcomes_full": "No room for outcomes", "spend_cap": "The spend cap is reached",
}

func holdTitle(cause string) string { return cmp.Or(holdTitles[cause], title(cause)) }

// title makes words of a name such as first_try.
func title(name any) string {
	words := strings.ReplaceAll(fmt.Sprint(name), "_", " ")
	first := min(len(words), 1)
	return strings.ToUpper(words[:first]) + words[first:]
}

// phrase is a part of a sentence that was written for a terminal, where backticks enclose code.
type phrase struct {
	Text   string
	IsCode bool
}

func phrases(sentence string) (all []phrase) {
	for i, text := range strings.Split(sentence, "`") {
		all = append(all, phrase{text, i%2 == 1})
	}
	return all
}

// count writes a whole number that is not negative with its digits in threes.
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n any, noun string) string {
	if count(n) == "1" {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

func dollars(usd budget.USD) string { return budget.Rounded(usd.Float()) }

// price is a cost, shared among some results, as a figure and what must be said beside it.
type price struct{ Figure, Note string }

func priceOf(c stats.Cost, results int64) price {
	if results == 0 {
		return price{Figure: "–"}
	}
	_, tokens := c.Per(results)
	if c.USD == nil && c.KnownUSD == 0 {
		return price{plural(tokens, "token"), "no price is known"}
	}
	p := price{dollars(c.KnownUSD / budget.USD(results)), plural(tokens, "token")}
	if c.USD == nil {
		p.Note = "and " + plural((c.UnpricedTokens+results-1)/results, "token") + " whose price is unknown"
	}
	return p
}
