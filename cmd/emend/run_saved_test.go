package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/repair/repairtest"
)

var madeUpID = regexp.MustCompile(`[0-9a-f]{16}-\d+=`)

// expectOn is expect for any files, and leaves out the ids that were made up.
func (s runSite) expectOn(status int, want string, calls int, args ...string) *process {
	s.t.Helper()
	before := len(s.model.Calls())
	p := s.run(status, append([]string{"run", "--task=n.yaml", "--model=m"}, args...)...)
	got := madeUpID.ReplaceAllString(s.pairs(p), "")
	if made := len(s.model.Calls()) - before; got != want || made != calls {
		s.t.Fatalf("got %q with %d calls, want %q with %d", got, made, want, calls)
	}
	return p
}

// cachedFolders lists the state folders that nobody has named.
func (s runSite) cachedFolders() (dirs []string) {
	_ = filepath.WalkDir(filepath.Join(s.dir, "cache"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "run-") {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

// onDisk reports whether any file of the cache holds the text.
func (s runSite) onDisk(text string) (found bool) {
	_ = filepath.WalkDir(filepath.Join(s.dir, "cache"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		found = found || strings.Contains(string(data), text)
		return nil
	})
	return found
}

func firstID(p *process) string {
	return regexp.MustCompile(`"id":"([^"]+)"`).FindStringSubmatch(p.stdout.String())[1]
}

func TestRunPaysOnlyForNewRows(t *testing.T) {
	for name, line := range map[string]func(place, value int) string{
		"no ids":         func(_, value int) string { return fmt.Sprintf(",%d\n", value) },
		"lasting ids":    func(_, value int) string { return fmt.Sprintf("id%d,%[1]d\n", value) },
		"numbered lines": func(place, value int) string { return fmt.Sprintf("id%d,%d\n", place, value) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newRunSite(t, echo)
			random := rand.New(rand.NewPCG(1, 2))
			paid := map[int]bool{}
			for range 6 {
				content := "id,input\n"
				var want []string
				before := len(paid)
				for place, value := range random.Perm(12)[:3+random.IntN(4)] {
					paid[value] = true
					content += line(place, value)
					pair := strings.Replace(strings.TrimSpace(line(place, value)), ",", "=", 1)
					want = append(want, strings.TrimPrefix(pair, "="))
				}
				s.write("in.csv", content)
				file := "in.csv"
				if random.IntN(3) == 0 {
					file = fmt.Sprint("copy", random.Int(), ".csv")
					s.write(file, content)
				}
				s.expectOn(0, strings.Join(want, " "), len(paid)-before, file)
			}
		})
	}
}

func TestRunKeepsAnswersThroughAFailure(t *testing.T) {
	var status atomic.Int64
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: echo(c).Text, Status: int(status.Load())}
	})
	output := func() string {
		data, _ := os.ReadFile(filepath.Join(s.dir, "out.csv"))
		return string(data)
	}
	s.write("in.csv", "id,input\na,1\nb,2\n")
	s.expect(0, "", 2, "-o", "out.csv")
	whole := output()

	status.Store(401)
	s.expect(0, "", 0, "-o", "out.csv")
	s.run(exitFailed, runArgs("-o", "out.csv", "--fresh")...)
	s.write("n.yaml", "{name: n, schema: {type: number}}")
	s.run(exitFailed, runArgs("-o", "out.csv")...)
	if got := output(); got != whole || strings.Count(got, "first_try") != 2 {
		t.Errorf("failed runs leave %q", got)
	}
	s.write("n.yaml", "{name: n, schema: {type: integer}}")
	s.expect(0, "a=1 b=2", 0)
}

func TestAFreshRunResumes(t *testing.T) {
	var stuck atomic.Bool
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		turn := echo(c)
		if turn.Text == "2" && stuck.Load() {
			turn.Wait = t.Context().Done()
		}
		return turn
	})
	s.write("in.csv", "id,input\na,1\nb,2\n")
	s.expect(0, "a=1 b=2", 2)
	stuck.Store(true)
	p := s.start(runArgs("--fresh", "--concurrency=1")...)
	s.awaitCalls(4)
	p.signal(os.Kill)
	p.wait()
	stuck.Store(false)
	s.expect(0, "a=1 b=2", 1, "--fresh")
	s.expect(0, "a=1 b=2", 2, "--fresh")
	s.expect(0, "a=1 b=2", 0)
}

// lenient answers 5 where the document is no number and the schema has a minimum, and otherwise echoes.
func lenient(c repairtest.Call) repairtest.Turn {
	if turn := echo(c); !strings.Contains(c.Text(), "minimum") || turn.Text < "a" {
		return turn
	}
	return repairtest.Turn{Text: "5"}
}

func TestDecisionsStandThroughEditsOfTaskAndFile(t *testing.T) {
	s := newRunSite(t, lenient)
	s.write("value.json", "7")
	s.write("in.csv", "id,input\n1,x\n2,y\n")
	s.expect(exitReview, "1=attempts 2=attempts", 6)
	state := "--state=" + s.cachedFolders()[0]
	s.run(0, "review", "approve", "n", "1", "--value=value.json", state)
	s.run(0, "review", "discard", "n", "2", state)

	s.write("n.yaml", "{name: n, schema: {type: integer, minimum: 0}}")
	s.expect(0, "1=7 2=", 0)
	s.write("in.csv", "id,input\n1,3\n2,x\n3,y\n")
	s.expect(0, "1=3 2=7 3=", 1)
	s.expect(0, "1=3 2=7 3=", 1, "--fresh")
	s.write("copy.csv", "input\nx\ny\n")
	s.expectOn(0, "7 ", 0, "copy.csv")

	s.write("n.yaml", "{name: n, schema: {type: integer, minimum: 0, maximum: 6}}")
	s.expect(exitReview, "1=3 2=outdated 3=", 1)
	s.expect(exitReview, "1=3 2=outdated 3=", 0)
	s.write("n.yaml", "{name: n, schema: {type: integer, minimum: 0, maximum: 8}}")
	s.expect(0, "1=3 2=7 3=", 1)

	s.expect(0, "1=3 2=5 3=5", 2, "--replace-decisions")
	s.write("in.csv", "id,input\n1,x\n2,y\n")
	s.expect(0, "1=5 2=5", 0)
}

func TestReviewItemsAndRetriesFollowTheirRows(t *testing.T) {
	s, mended := newMendableSite(t)
	state := "--state=state"
	s.write("in.csv", "id,input\n1,x\n2,y\n3,4\n")
	s.expect(exitReview, "1=attempts 2=attempts 3=4", 7, state)
	s.run(0, "review", "retry", "n", "2", state)
	mended.Store(true)
	s.write("in.csv", "id,input\n1,4\n3,x\n4,y\n")
	if got := s.pairs(s.run(exitReview, runArgs(state)...)); got != "1=4 3=attempts 4=9" || len(s.model.Calls()) != 8 {
		t.Errorf("got %q after %d calls", got, len(s.model.Calls()))
	}
	open := s.run(0, "review", "list", "--json", state)
	if strings.Count(open.stdout.String(), "\n") != 1 || firstID(open) != "3" {
		t.Errorf("the open items are %s", open.stdout.String())
	}
}

func TestRunKeepsDocumentsOnlyForReview(t *testing.T) {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if strings.Contains(c.Text(), "illegible") {
			return repairtest.Turn{Text: "?"}
		}
		return repairtest.Turn{Text: "1"}
	})
	s.write("in.csv", "id,input\na,private letter\nb,illegible note\n")
	s.expect(exitReview, "a=1 b=attempts", 4)
	if s.onDisk("private letter") || !s.onDisk("illegible note") {
		t.Error("the folder should hold the document under review, and no other")
	}
	s.write("in.csv", "id,input\na,private letter\nb,clear note\n")
	s.expect(0, "a=1 b=1", 1)
	if s.onDisk("illegible note") || s.onDisk("clear note") {
		t.Error("a document outlasts its review item")
	}
}

func TestForgetErasesTheCopiesThatOtherRunsHaveTaken(t *testing.T) {
	s := newRunSite(t, lenient)
	s.write("in.csv", "id,input\na,illegible note\nb,3\n")
	s.expect(exitReview, "a=attempts b=3", 4)
	state := "--state=" + s.cachedFolders()[0]
	s.write("copy.csv", "id,input\nc,illegible note\nd,3\n")
	s.expectOn(exitReview, "c=attempts d=3", 0, "copy.csv")

	s.run(0, "forget", "n", "a", "--yes", state)
	if s.onDisk("illegible note") {
		t.Error("the other run's folder still has the text")
	}
	s.expect(exitReview, "a=attempts b=3", 3)
}

func TestUnusedAnswersExpireAndDecisionsDoNot(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("value.json", "7")
	s.write("reviewed.csv", "input\nx\n2\n")
	id := firstID(s.expectOn(exitReview, "attempts 2", 4, "reviewed.csv"))
	s.run(0, "review", "approve", "n", id, "--value=value.json", "--state", s.cachedFolders()[0])
	s.write("plain.csv", "input\n1\n")
	s.expectOn(0, "1", 1, "plain.csv")
	old := time.Now().AddDate(0, 0, -31)
	for _, dir := range s.cachedFolders() {
		if err := os.Chtimes(filepath.Join(dir, "manifest.json"), old, old); err != nil {
			t.Fatal(err)
		}
	}
	s.write("later.csv", "input\n3\n")
	s.expectOn(0, "3", 1, "later.csv")
	if dirs := s.cachedFolders(); len(dirs) != 2 {
		t.Errorf("the cache has %q", dirs)
	}
	s.expectOn(0, "7 2", 1, "reviewed.csv")
}

func TestRunJudgesSavedAnswersAgain(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("n.yaml", "{name: n, schema: {type: integer}, budget: {attempts: 1}, remote: [{subject: checks.n}]}")
	s.write("in.csv", "id,input\na,1\n")
	var verdict atomic.Value
	url := serveCheck(t, func() string { return fmt.Sprint(verdict.Load()) })
	verdict.Store(`{"problems":[]}`)
	s.expect(0, "a=1", 1, "--nats", url)
	s.expect(0, "a=1", 0, "--nats", url)
	verdict.Store(`{"problems":[{"message":"no such account"}]}`)
	s.expect(exitReview, "a=attempts", 1, "--nats", url)
}

func TestARowsModelIsPartOfWhatItWasAnsweredFor(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("emend.yaml", "models: [{model: m}, {model: strong}]")
	s.write("in.jsonl", `{"id":"a","input":"1"}`)
	s.expectOn(0, "a=1", 1, "in.jsonl")
	s.write("in.jsonl", `{"id":"a","input":"1","model":"strong"}`)
	s.expectOn(0, "a=1", 1, "in.jsonl")
	s.expectOn(0, "a=1", 0, "in.jsonl")
}

func TestRunsOnDifferentFilesGoOnSideBySide(t *testing.T) {
	release := make(chan struct{})
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		turn := echo(c)
		if turn.Text == "2" {
			turn.Wait = release
		}
		return turn
	})
	s.write("in.csv", "id,input\na,1\nb,2\n")
	slow := s.start(runArgs()...)
	s.awaitCalls(2)
	s.write("other.csv", "id,input\na,3\nb,1\n")
	if p := s.expectOn(0, "a=3 b=1", 2, "other.csv"); !strings.Contains(p.stderr.String(), "cannot be used now") {
		t.Errorf("nothing is said of the folder in use: %s", p.stderr.String())
	}
	close(release)
	if slow.wait() != 0 || s.pairs(slow) != "a=1 b=2" {
		t.Errorf("the first run gives %q", s.pairs(slow))
	}
	s.expectOn(0, "a=1 b=2 a=3 b=1", 0, "in.csv", "other.csv")
}

func TestRunSavesTheAnswersToAPipe(t *testing.T) {
	s := newRunSite(t, echo)
	for _, rows := range []string{"1", `2\n1`, `2\n1\n3`} {
		piped := exec.CommandContext(t.Context(), "sh", "-c", `printf 'input\n`+rows+`' | emend run --task n.yaml --model m`)
		piped.Dir = s.dir
		piped.Env = append(os.Environ(), s.env...)
		if out, err := piped.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	s.wantCalls(3)
}

func TestADecisionReachesAFolderThatHasItsOwnOutcome(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("value.json", "7")
	s.write("in.csv", "id,input\na,x\nb,y\n")
	s.expect(exitReview, "a=attempts b=attempts", 6)
	state := "--state=" + s.cachedFolders()[0]
	s.write("copy.csv", "id,input\na,x\nc,y\n")
	s.expectOn(exitReview, "a=attempts c=attempts", 0, "copy.csv")

	s.run(0, "review", "approve", "n", "a", "--value=value.json", state)
	s.run(0, "review", "discard", "n", "b", state)
	s.expectOn(0, "a=7 c=", 0, "copy.csv")
	s.expect(0, "a=7 b=", 0)

	s.expectOn(exitReview, "a=attempts c=attempts", 6, "copy.csv", "--replace-decisions")
	s.expectOn(exitReview, "a=attempts c=attempts", 0, "copy.csv")
}

func TestADecisionReplacesAnotherModelsAnswer(t *testing.T) {
	var answers atomic.Bool
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if answers.Load() {
			return repairtest.Turn{Text: "5"}
		}
		return echo(c)
	})
	s.write("value.json", "7")
	s.write("in.csv", "id,input\na,x\n")
	s.expect(exitReview, "a=attempts", 3)
	state := "--state=" + s.cachedFolders()[0]
	answers.Store(true)
	other := func() string { return s.pairs(s.run(0, "run", "--task=n.yaml", "--model=other", "in.csv")) }
	before := other()
	s.run(0, "review", "approve", "n", "a", "--value=value.json", state)
	if after := other(); before != "a=5" || after != "a=7" {
		t.Errorf("got %q, and after the approval %q", before, after)
	}
	s.wantCalls(4)
}
