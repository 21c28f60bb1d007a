package web

import (
	"fmt"
	"math"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/stats"
)

// minColumns keeps a short history from being drawn as a few huge bars.
const minColumns = 24

// chart is stacked columns, each one unit wide, in a box that is 100 high.
type chart struct {
	Width   int
	Columns []column

	// Top and Middle label the scale, and From and To the time.
	Top, Middle, From, To string
}

type column struct {
	X     int
	Title string
	Parts []part
}

type part struct {
	Class     string
	Y, Height float64
}

// layer is one colour of a chart.
type layer struct {
	class  string
	amount func(stats.Totals) int64
}

func whole(n int64) string { return count(n) }

func outcomesChart(r stats.Report) chart {
	return draw(r, whole, func(t stats.Totals) string {
		return fmt.Sprintf("%s first try, %s rescued, %s repaired, %s fell back",
			count(t.FirstTry), count(t.Rescued), count(t.Repaired), count(t.Fallback))
	},
		layer{"first", func(t stats.Totals) int64 { return t.FirstTry }},
		layer{"rescued", func(t stats.Totals) int64 { return t.Rescued }},
		layer{"repaired", func(t stats.Totals) int64 { return t.Repaired }},
		layer{"fallback", func(t stats.Totals) int64 { return t.Fallback }})
}

// spendChart is in money if any was spent at a known price, and else in tokens.
func spendChart(r stats.Report) chart {
	if r.KnownUSD == 0 {
		return draw(r, whole, func(t stats.Totals) string { return count(t.Tokens()) + " tokens" },
			layer{"spend", func(t stats.Totals) int64 { return t.Tokens() }})
	}
	label := func(n int64) string { return dollars(budget.USD(n)) }
	return draw(r, label, func(t stats.Totals) string { return dollars(t.KnownUSD) },
		layer{"spend", func(t stats.Totals) int64 { return int64(t.KnownUSD) }})
}

func draw(r stats.Report, label func(int64) string, describe func(stats.Totals) string, layers ...layer) chart {
	if len(r.Series) == 0 {
		return chart{}
	}
	var most int64
	for _, p := range r.Series {
		var sum int64
		for _, l := range layers {
			sum += l.amount(p.Totals)
		}
		most = max(most, sum)
	}
	top := roundUp(most)
	empty := max(minColumns-len(r.Series), 0)
	c := chart{
		Width: empty + len(r.Series), Top: label(top), Middle: label(top / 2),
		From: stamp(r.Series[0].Start.Add(-time.Duration(empty)*r.Step), r.Step),
		To:   stamp(r.Series[len(r.Series)-1].Start, r.Step),
	}
	for i, p := range r.Series {
		col := column{X: empty + i, Title: stamp(p.Start, r.Step) + ": " + describe(p.Totals)}
		y := 100.0
		for _, l := range layers {
			if height := 100 * float64(l.amount(p.Totals)) / float64(top); height > 0 {
				y -= height
				col.Parts = append(col.Parts, part{l.class, y, height})
			}
		}
		c.Columns = append(c.Columns, col)
	}
	return c
}

// roundUp returns a round, even number that is at least n.
func roundUp(n int64) int64 {
	step := max(int64(math.Pow10(len(fmt.Sprint(n))-1)), 2)
	return max((n+step-1)/step*step, 2)
}

func stamp(t time.Time, step time.Duration) string {
	if step >= 24*time.Hour {
		return t.UTC().Format("2 Jan 2006")
	}
	return t.UTC().Format("2 Jan 15:04 UTC")
}
