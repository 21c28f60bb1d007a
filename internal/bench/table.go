package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// column is one figure of a row's trial. First is the first row's trial of the same round.
type column struct {
	title    string
	decimals int
	of       func(m, first *measure) float64
}

func figure(title string, decimals int, of func(*measure) float64) column {
	return column{title, decimals, func(m, _ *measure) float64 { return of(m) }}
}

// ratio compares within a round, so that a change in the machine's load between rounds cancels out.
func (c column) ratio(title string) column {
	return column{title, 2, func(m, first *measure) float64 { return c.of(m, first) / c.of(first, first) }}
}

func count(title string, of func(*measure) int) column {
	return figure(title, 0, func(m *measure) float64 { return float64(of(m)) })
}

func perJob(title string, of func(*measure) time.Duration) column {
	return figure(title, 3, func(m *measure) float64 { return of(m).Seconds() * 1000 / float64(m.jobs) })
}

func quotient(title string, decimals int, of func(*measure) (int, int)) column {
	return figure(title, decimals, func(m *measure) float64 {
		a, b := of(m)
		return float64(a) / float64(max(b, 1))
	})
}

func wait(title string, percentile int) column {
	return figure(title, 2, func(m *measure) float64 {
		return m.waits[len(m.waits)*percentile/100].Seconds() * 1000
	})
}

// cell is the median of a row's trials, and their range if they differ.
func (c column) cell(trials, first []measure) string {
	var values []float64
	for i := range trials {
		values = append(values, c.of(&trials[i], &first[min(i, len(first)-1)]))
	}
	slices.Sort(values)
	show := func(v float64) string { return fmt.Sprintf("%.*f", c.decimals, v) }
	n := len(values)
	low, median, high := show(values[0]), show((values[(n-1)/2]+values[n/2])/2), show(values[n-1])
	if low == high {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, low, high)
}

// print writes the scenario as Markdown. Trials has each row's.
func (s scenario) print(w io.Writer, trials [][]measure) {
	line := func(cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	columns := append(slices.Clone(s.columns), jobs, right)
	titles := []string{"", "Runs"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	fmt.Fprintf(w, "\n## %s\n\n%s\n\n", s.title, s.note)
	line(titles)
	line(append([]string{"---"}, slices.Repeat([]string{"---:"}, len(titles)-1)...))
	for i, r := range s.rows {
		cells := []string{r.title(), fmt.Sprint(len(trials[i]))}
		for _, c := range columns {
			cells = append(cells, c.cell(trials[i], trials[0]))
		}
		line(cells)
	}
}
