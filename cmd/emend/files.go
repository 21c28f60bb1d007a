package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/jobfile"
)

// fileFlags is how `run` and `submit` read records and write outcomes.
type fileFlags struct {
	jobfile.Options
	format, output string
	layout         jobfile.WriterOptions
}

func (f *fileFlags) addInput(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.InputColumns, "input-column", nil,
		"the column or key `NAME` that holds the input (default input); repeat it for an object of several")
	flags.StringVar(&f.IDColumn, "id-column", "",
		"the column or key `NAME` that holds the id (default id, if there is one)")
	flags.StringVar(&f.Format, "input-format", "",
		"the `FORMAT` of the input: jsonl, json, csv, tsv, xlsx, text or file (default by name or content)")
	flags.StringVar(&f.Sheet, "sheet", "", "the `NAME` of a workbook's sheet (default the one with the input column)")
	flags.StringVar(&f.Encoding, "encoding", "",
		"the `NAME` of the input's encoding, such as windows-1252 (default UTF-8, or as a byte order mark says)")
}

func (f *fileFlags) addOutput(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "",
		"the `FORMAT` of the output: jsonl, json, csv, tsv or xlsx (default by the name of --output, or jsonl)")
	flags.StringVarP(&f.output, "output", "o", "",
		"write the outcomes to `FILE`, which is replaced once they are all there (default stdout)")
	flags.BoolVar(&f.layout.RawCells, "raw-cells", false,
		"write exact values in CSV and TSV, with no byte order mark and no ' before what looks like a formula")
	flags.StringVar(&f.layout.Explode, "explode", "",
		"in a table, write a row for each item of the value's list at `POINTER`, such as /lines")
	flags.BoolVar(&f.layout.NoInput, "no-input", false, "leave the input out of a table")
}

// open checks the flags and reads through the input. The paths in own are never part of it.
func (f *fileFlags) open(ctx context.Context, a *app, paths []string, own ...string) (*jobfile.Input, error) {
	format, err := jobfile.OutputFormat(f.format, f.output)
	if err != nil {
		return nil, usage(err)
	}
	f.layout.Format = format
	f.Columns = format.IsTable()
	if !format.IsText() && f.toStdout() && isTerminal(a.stdout) {
		return nil, usagef("a workbook cannot be shown on a terminal: name a file with --output")
	}
	if len(paths) == 0 && isTerminal(a.stdin) {
		return nil, usagef("no input: name files or a folder, or pipe records in")
	}
	if f.overwrites(fileBehind(a.stdin)) {
		return nil, usagef("%s is both input and output: write to another file", f.output)
	}
	f.Exclude = []fs.FileInfo{fileAt(f.output), fileBehind(a.stdout), fileBehind(a.stderr)}
	for _, path := range own {
		f.Exclude = append(f.Exclude, fileAt(path))
	}
	in, err := jobfile.Open(ctx, paths, a.stdin, f.Options)
	if err == nil {
		f.layout.Inputs = f.InputColumns
		f.layout.Columns = in.Columns
	} else if ctx.Err() == nil {
		err = usage(err)
	}
	return in, err
}

func (f *fileFlags) toStdout() bool { return f.output == "" || f.output == "-" }

// fileAt returns the file at a path, or nil, which is the same as no other.
func fileAt(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

// fileBehind returns the regular file that a standard stream is redirected to, or nil.
func fileBehind(stream any) fs.FileInfo {
	file, ok := stream.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
}

func (f *fileFlags) overwrites(file fs.FileInfo) bool { return os.SameFile(fileAt(f.output), file) }

// spare refuses an output that would overwrite one of the files that set the command up.
func (f *fileFlags) spare(paths ...string) error {
	for _, path := range paths {
		if f.overwrites(fileAt(path)) {
			return usagef("the output would overwrite %s: write to another file", path)
		}
	}
	return nil
}

// rowSource gives each of its rows in turn.
type rowSource func(each func(*jobfile.Row) error) error

// writeRows writes and counts the rows of a source, which has that many in all.
func (f *fileFlags) writeRows(a *app, rows int, from rowSource) (jobfile.Tally, error) {
	if f.toStdout() {
		written, err := f.writeTo(a, a.dataWriter(), rows, from)
		return written.Tally, err
	}
	file, err := jobfile.CreateOutput(f.output)
	if err != nil {
		return jobfile.Tally{}, usage(err)
	}
	written, err := f.writeTo(a, file, rows, from)
	if err == nil && written.needsMark {
		err = file.MarkUTF8()
	}
	if err == nil {
		return written.Tally, file.Commit()
	}
	if partial := file.Abandon(written.Rows > 0 && f.layout.Format.IsText()); partial != "" {
		a.say("%s is written only when it is whole. The rows so far are in %s", f.output, partial)
	}
	return written.Tally, err
}

// writtenRows is what went into an output.
type writtenRows struct {
	jobfile.Tally
	needsMark bool
}

func (f *fileFlags) writeTo(a *app, out io.Writer, rows int, from rowSource) (written writtenRows, _ error) {
	progress := a.startProgress(rows, out)
	defer progress.clear()
	writer, err := jobfile.NewWriter(progress, f.layout)
	if err != nil {
		return written, err
	}
	defer writer.Close()
	err = from(func(row *jobfile.Row) error {
		if err := writer.Write(row); err != nil {
			return fmt.Errorf("writing the output: %w", err)
		}
		written.Add(row)
		progress.count(&written.Tally, row)
		return nil
	})
	if err != nil {
		return written, err
	}
	if written.Rows < rows {
		return written, fmt.Errorf("the input has changed during the run: it had %s", plural(rows, "row"))
	}
	if err := writer.Finish(); err != nil {
		return written, fmt.Errorf("writing the output: %w", err)
	}
	if n := writer.Escaped(); n > 0 {
		progress.clear()
		a.say("%s got a leading ' so that no spreadsheet runs a formula; --raw-cells writes exact values.",
			plural(n, "cell"))
	}
	written.needsMark = writer.NeedsMark()
	return written, nil
}

// shownBad is how many bad rows are named on stderr.
const shownBad = 20

// reportBad names a bad row, which tally has counted.
func (a *app) reportBad(tally *jobfile.Tally, row *jobfile.Row) {
	switch {
	case row.Err == nil:
	case tally.Bad <= shownBad:
		a.say("%s", oneLine(row.Place()+": "+row.Err.Error()))
	case tally.Bad == shownBad+1:
		a.say("Further bad rows are counted but not named here.")
	}
}
