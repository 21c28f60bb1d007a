package main

import (
	"fmt"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/stats"
)

// plural is a count with its noun, such as "1 job" or "2 jobs".
func plural[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// countOf is a count with its share, such as "3 (1.5%)".
func countOf[N ~int | ~int64](part, whole N) string {
	return fmt.Sprintf("%d (%v%%)", part, stats.Percent(part, whole))
}

// spent is dollars, or tokens when the price is unknown.
func spent(usd *budget.USD, tokens int64) string {
	switch {
	case usd != nil:
		return budget.Rounded(usd.Float())
	case tokens == 0:
		return "-"
	}
	return plural(tokens, "token")
}

func shortCost(u budget.Usage) string { return spent(u.USD, u.Tokens()) }

// describeUsage gives the tokens and money of u, multiplied by scale.
func describeUsage(u budget.Usage, scale float64) string {
	text := plural(int64(float64(u.Tokens())*scale), "token")
	if u.USD != nil {
		text += ", " + budget.Rounded(u.USD.Float()*scale)
	}
	if u.UnconfirmedTokens > 0 {
		lost := plural(int64(float64(u.UnconfirmedTokens)*scale), "token")
		if u.UnconfirmedUSD > 0 {
			lost += ", " + budget.Rounded(u.UnconfirmedUSD.Float()*scale)
		}
		text += fmt.Sprintf(" (and up to %s for calls that were never answered)", lost)
	}
	return text
}
