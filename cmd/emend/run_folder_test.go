package main

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

// serveForReview runs `serve` on a run's folder until a job that is submitted to it has been answered.
// A worker takes jobs in order, so it has then passed all that was queued.
func (s runSite) serveForReview(dir string) {
	s.t.Helper()
	url := "--nats=nats://" + natstest.FreeAddress(s.t)
	p := s.start("serve", "--data", dir, "--task=n.yaml", "--model=m", "--http=127.0.0.1:0", "--concurrency=1", url)
	p.await(`"ready"`)
	s.write("last.csv", "id,input\nlast,99\n")
	s.run(0, "submit", "--task=n", "last.csv", "--wait", url)
	p.signal(os.Interrupt)
	p.wait()
}

func (s runSite) wantCalls(n int) {
	s.t.Helper()
	if made := len(s.model.Calls()); made != n {
		s.t.Fatalf("%d calls in all, want %d", made, n)
	}
}

func TestReviewingARunSpendsNothing(t *testing.T) {
	for name, stop := range map[string]os.Signal{"killed": os.Kill, "interrupted": os.Interrupt} {
		t.Run(name, func(t *testing.T) {
			release := make(chan struct{})
			var retried atomic.Bool
			s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
				turn := echo(c)
				if turn.Text == "2" {
					turn.Wait = release
				} else if turn.Text == "x" && retried.Load() {
					turn.Text = "1"
				}
				return turn
			})
			s.write("in.csv", "id,input\na,x\nb,2\nc,3\nd,4\n")
			s.write("n.yaml", "{name: n, schema: {type: integer}, budget: {attempts: 1}}")
			p := s.start(runArgs("--state=state", "--concurrency=1")...)
			s.awaitCalls(2)
			p.signal(stop)
			unanswered := 3
			if stop == os.Interrupt {
				p.await("Finishing the calls in flight")
				unanswered = 2
			} else {
				p.wait()
			}
			close(release)
			p.wait()

			retried.Store(true)
			s.run(0, "review", "retry", "n", "a", "--state=state")
			s.serveForReview("state")
			s.wantCalls(4) // the retry, and the job that was submitted
			s.expect(0, "a=1 b=2 c=3 d=4", unanswered, "--state=state")
		})
	}
}

// firstFormatURL is where the model was when the folders of the first format were made.
const firstFormatURL = "http://127.0.0.1:44633/v1"

// unpackFirstFormat gives the site two folders of the first release, as if they had been made with its model.
// In "reviewed", a is answered, b approved, c discarded, d retried and e open. In "killed", whose rows
// have no ids, 3 and 4 are answered, 5 was killed in its second attempt, and 6 is queued.
func (s runSite) unpackFirstFormat() {
	s.t.Helper()
	archive, err := zip.OpenReader("testdata/run-format-1.zip")
	if err != nil {
		s.t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(s.dir, archive); err != nil {
		s.t.Fatal(err)
	}
	settings := func(url string) []byte {
		cfg := config.Config{Models: []config.Model{{Config: openai.Config{Model: "m", BaseURL: url}}}}
		return []byte(cfg.Identity())
	}
	for _, dir := range []string{"reviewed", "killed"} {
		err := engine.WithFolder(s.t.Context(), new(config.Config), filepath.Join(s.dir, dir), zerolog.Nop(), func(st *store.Store) error {
			mark, err := st.State.Get(s.t.Context(), store.RunKey+"n")
			if err != nil || !bytes.Contains(mark, settings(firstFormatURL)) {
				s.t.Errorf("the same model no longer has the settings of %s: %v", mark, err)
			}
			mark = bytes.Replace(mark, settings(firstFormatURL), settings(s.url), 1)
			return st.State.Put(s.t.Context(), store.RunKey+"n", mark, 0)
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestAReviewedFolderOfTheFirstFormatOpensWhole(t *testing.T) {
	s := newRunSite(t, func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "9"} })
	s.unpackFirstFormat()
	s.write("in.csv", "id,input\na,1\nb,w\nc,x\nd,y\ne,z\n")
	s.expect(exitReview, "a=1 b=7 c= d=9 e=attempts", 1, "--state=reviewed")
	s.write("n.yaml", "{name: n, schema: {type: number}}")
	s.expect(0, "a=9 b=7 c= d=9 e=9", 3, "--state=reviewed")
}

func TestAKilledRunOfTheFirstFormatResumes(t *testing.T) {
	s := newRunSite(t, echo)
	s.unpackFirstFormat()
	s.serveForReview("killed")
	s.wantCalls(1)
	s.write("in.csv", "input\n3\n4\n5\n6\n")
	p := s.expectOn(0, "3 4 5 6", 2, "in.csv", "--state=killed")
	resumed, err := wire.DecodeOutcome([]byte(strings.Split(p.stdout.String(), "\n")[2]))
	if err != nil || resumed.Attempts != 2 || resumed.Usage.UnconfirmedTokens == 0 {
		t.Errorf("the job in mid-repair gives %+v, %v", resumed, err)
	}
	s.write("in.csv", "input\n7\n6\n5\n4\n3\n")
	s.expectOn(0, "7 6 5 4 3", 1, "in.csv", "--state=killed")
}
