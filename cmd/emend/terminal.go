package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/emend/emend/consumer/wire"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// printable spells out the characters that a terminal would obey, other than line breaks and tabs.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

var flatten = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// oneLine is [printable] for a cell of a table.
func oneLine(s string) string { return printable(flatten.Replace(s)) }

// say writes a line for the user on stderr.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// dataWriter is stdout for whole lines of data, which a terminal must show and not obey.
func (a *app) dataWriter() io.Writer {
	if isTerminal(a.stdout) {
		return printableWriter{a.stdout}
	}
	return a.stdout
}

type printableWriter struct{ io.Writer }

func (w printableWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, printable(string(p)))
	return len(p), err
}

// printTable writes rows in columns. The first row is the header.
func (a *app) printTable(rows [][]any) error {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return w.Flush()
}

// printTables puts a blank line between tables, and leaves out those that have only a header.
func (a *app) printTables(tables ...[][]any) error {
	var rows [][]any
	for _, table := range tables {
		if len(table) > 1 {
			rows = append(append(rows, nil), table...) // an empty row also ends the columns
		}
	}
	return a.printTable(rows[1:])
}

// printJSON writes one line, or on a terminal an indented value.
func (a *app) printJSON(v any) error {
	data, err := wire.Encode(v)
	if err == nil && isTerminal(a.stdout) {
		err = (*jsontext.Value)(&data).Indent(jsontext.WithIndent("  "))
		data = []byte(printable(string(data)))
	}
	if err == nil {
		_, err = a.stdout.Write(append(data, '\n'))
	}
	return err
}

// confirm asks before something that cannot be undone, unless yes is set.
func (a *app) confirm(yes bool, question string) error {
	if yes {
		return nil
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", printable(question))
	line := make(chan string, 1)
	go func() {
		s, _ := bufio.NewReader(a.stdin).ReadString('\n')
		line <- s
	}()
	var answer string
	select {
	case answer = <-line:
	case <-a.interrupted:
	}
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(a.stderr)
		return usagef("nothing was done: answer y, or pass --yes")
	}
	return errors.New("nothing was done")
}
