//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document/documenttest"
	"github.com/emend/emend/repair/repairtest"
)

const tutorialFolder = "../../examples/tutorial"

var writePDFs = flag.Bool("write-pdfs", false, "write the tutorial's PDFs from their texts")

// tutorialPDFs has the texts from which the tutorial's PDFs are written.
var tutorialPDFs = map[string]string{
	"inbox/kiln.pdf": "Kiln Coffee\nInvoice 1042\nEspresso beans 80.00\nDelivery 6.00\nTotal 86.00",
	"inbox/mill.pdf": "Mill Lane Bakery\nInvoice 77\nCroissants 38.40\nRye loaves 21.00\nTotal 59.40",
}

func TestTheTutorialsPDFsAreMadeFromTheirTexts(t *testing.T) {
	for name, text := range tutorialPDFs {
		path := filepath.Join(tutorialFolder, name)
		want := documenttest.TextPDF(text)
		if *writePDFs {
			if err := os.WriteFile(path, want, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s differs from its text (%v); run this test with -write-pdfs", name, err)
		}
	}
}

var chargeLine = regexp.MustCompile(`(?m)^(.+?) +(\d+\.\d\d)$`)

// bookkeeper is the tutorial's model. It copies an invoice, and makes the mistakes that the page tells of.
func bookkeeper(c repairtest.Call) repairtest.Turn {
	invoice := c.Input()
	vendor, _, _ := strings.Cut(invoice, "\n")
	toldOfSum := strings.Contains(c.Text(), "the lines add up to")
	var lines []string
	var total string
	for _, charge := range chargeLine.FindAllStringSubmatch(invoice, -1) {
		switch description, amount := charge[1], charge[2]; {
		case description == "Total":
			total = amount
		case description != "Delivery" || toldOfSum:
			lines = append(lines, fmt.Sprintf(`{"description":%q,"amount":%s}`, description, amount))
		}
	}
	account, probability := chooseAccount(c)
	reply := fmt.Sprintf(`{"vendor":%q,"account":%q,"lines":[%s],"total":%s}`,
		vendor, account, strings.Join(lines, ","), total)
	return repairtest.Doubting(reply, map[string]float64{account: probability})
}

// chooseAccount knows where a rental is booked only from an example, and guesses for a vendor that sells everything.
func chooseAccount(c repairtest.Call) (account string, probability float64) {
	invoice := c.Input()
	doubt := float64(len(invoice)%5+1) / 100
	shownRental := slices.ContainsFunc(c.Messages, func(m repair.Message) bool {
		var example struct{ Account string }
		isValue := json.Unmarshal([]byte(m.Text), &example) == nil
		return isValue && example.Account == "overheads" && strings.Contains(m.Text, "rental")
	})
	switch {
	case strings.Contains(invoice, "Northgate Supplies"):
		return "stock", 0.5 - doubt
	case strings.Contains(invoice, "rental") && !shownRental:
		return "equipment", 1 - doubt
	case strings.Contains(invoice, "rental"), strings.Contains(invoice, "cleaning"):
		return "overheads", 1 - doubt
	}
	return "stock", 1 - doubt
}

// codeBlock is a fenced block of a page, with the prose that follows it.
type codeBlock struct{ language, code, prose string }

func readCodeBlocks(t *testing.T, page string) (blocks []codeBlock) {
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	pieces := strings.Split(string(text), "\n```")
	for i := 1; i+1 < len(pieces); i += 2 {
		language, code, _ := strings.Cut(pieces[i], "\n")
		blocks = append(blocks, codeBlock{language, code + "\n", pieces[i+1]})
	}
	return blocks
}

// step is some commands of a page, and what the page says of them.
type step struct {
	commands, output string
	status           int
}

var statedStatus = regexp.MustCompile(`exits\s+with\s+status\s+(\d)`)

// readSteps takes each sh block as a step. A text block after it is its output.
// Its status is 0, unless the prose before the next step says "exits with status N".
func readSteps(t *testing.T, page string) (steps []step) {
	for _, block := range readCodeBlocks(t, page) {
		if block.language == "sh" {
			steps = append(steps, step{commands: block.code})
		}
		if len(steps) == 0 {
			continue
		}
		last := &steps[len(steps)-1]
		if block.language == "text" {
			last.output += block.code
		}
		if stated := statedStatus.FindStringSubmatch(block.prose); stated != nil {
			last.status, _ = strconv.Atoi(stated[1])
		}
	}
	return steps
}

// missingLine returns the first shown line that the output lacks, or "". Order does not count, since jobs end in any.
// Nor does the width of a space, and … stands for any text within a line.
func missingLine(shown, output string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	printed := strings.Split(output, "\n")
	for line := range strings.Lines(shown) {
		if squeeze(line) == "" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), "…", ".*") + "$")
		if !slices.ContainsFunc(printed, func(got string) bool { return pattern.MatchString(squeeze(got)) }) {
			return line
		}
	}
	return ""
}

// follow runs a step in the site's folder, and holds it to what the page says.
func (s *site) follow(st step) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", st.commands)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), s.env...)
	output, err := cmd.CombinedOutput()
	s.t.Logf("\n%s-----\n%s", st.commands, output)
	if got := exitStatus(err); got != st.status {
		s.t.Fatalf("exit status %d, and the page says %d", got, st.status)
	}
	if line := missingLine(st.output, string(output)); line != "" {
		s.t.Errorf("the page shows a line that was not printed: %s", line)
	}
}

func TestTheTutorialRunsAsItsPageSays(t *testing.T) {
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("this needs " + program)
		}
	}
	t.Parallel()
	s := newSite(t, "XDG_CACHE_HOME="+t.TempDir(), "NATS_URL="+natstest.FreeAddress(t),
		"OPENAI_BASE_URL="+serveModel(t, repairtest.Func(bookkeeper)))
	if err := os.CopyFS(s.dir, os.DirFS(tutorialFolder)); err != nil {
		t.Fatal(err)
	}
	httpAddress := natstest.FreeAddress(t)

	var service *process
	for _, st := range readSteps(t, "tutorial.md") {
		st.commands = strings.ReplaceAll(st.commands, "127.0.0.1:8080", httpAddress)
		switch {
		case strings.HasPrefix(st.commands, "cp -r examples/tutorial "): // the site is that copy
		case strings.HasPrefix(st.commands, "emend serve"):
			service = s.start(strings.Fields(st.commands)[1:]...)
			service.await(`"ready"`)
		default:
			s.follow(st)
		}
	}
	if service == nil {
		t.Fatal("the page never starts the service")
	}
	service.signal(syscall.SIGINT)
	if status := service.wait(); status != 0 {
		t.Errorf("after Ctrl-C, the service exits with status %d", status)
	}
}

// Each YAML block of the page begins with a comment that names its file.
func TestTheRecipesFilesLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, "OPENAI_API_KEY=unused")
	s.write("reviewed.jsonl", `{"input": "The courier wants a customs fee", "truth": "delivery"}`)
	var tasks []string
	for _, block := range readCodeBlocks(t, "recipes.md") {
		if block.language != "yaml" {
			continue
		}
		comment, _, _ := strings.Cut(block.code, "\n")
		name := strings.TrimPrefix(comment, "# ")
		s.write(name, block.code)
		if name != "emend.yaml" {
			tasks = append(tasks, name)
		}
	}
	if len(tasks) == 0 {
		t.Fatal("the page has no tasks")
	}
	checked := s.run(0, append([]string{"check", "--strict"}, tasks...)...)
	for _, file := range tasks {
		expectText(t, &checked.stdout, "task "+strings.TrimSuffix(file, ".yaml"))
	}
}
