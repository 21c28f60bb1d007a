package main

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/emend/emend/client"
	"github.com/emend/emend/internal/jobfile"
)

// progress is the output of a run, with a bar below it when stderr is a terminal.
type progress struct {
	app *app
	out io.Writer
	bar *progressbar.ProgressBar

	// shared says that the output goes to the terminal too.
	shared    bool
	described time.Time

	// The bar is described by the cost so far, and by the provider's batches that are under way.
	mu            sync.Mutex
	cost, batches string
}

// redraw is how often the bar is drawn.
const redraw = 100 * time.Millisecond

func (a *app) startProgress(rows int, out io.Writer) *progress {
	_, shared := out.(printableWriter)
	p := &progress{app: a, out: out, shared: shared}
	if !isTerminal(a.stderr) || rows == 0 {
		return p
	}
	defer a.progress.Store(p)
	p.bar = progressbar.NewOptions(rows,
		progressbar.OptionSetWriter(a.stderr), progressbar.OptionThrottle(redraw), progressbar.OptionSetWidth(15),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("rows"),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	return p
}

func (p *progress) Write(line []byte) (int, error) {
	if p.shared {
		p.clear()
	}
	return p.out.Write(line)
}

func (p *progress) count(tally *jobfile.Tally, row *jobfile.Row) {
	if row.Err != nil {
		p.clear()
		p.app.reportBad(tally, row)
	}
	if p.bar == nil {
		return
	}
	_ = p.bar.Add(1) // a bar that cannot be drawn is no reason to stop
	if row.Standing != client.Answered && time.Since(p.described) > redraw {
		p.described = time.Now()
		p.describe(&p.cost, shortCost(tally.Spent))
	}
}

// describe changes one part of the bar's description.
func (p *progress) describe(part *string, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*part = text
	p.bar.Describe(strings.TrimSpace(p.cost + " " + p.batches))
}

// clear takes the bar off the screen, until it is next drawn.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
