package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/batch"
)

// fileFlags is how `run` and `submit` read records and write outcomes.
type fileFlags struct {
	batch.Options
	format, output string
}

func (f *fileFlags) addInput(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.InputColumn, "input-column", "", "the column or key `NAME` that holds the input (default input, in any case)")
	flags.StringVar(&f.IDColumn, "id-column", "", "the column or key `NAME` that holds the id (default id, if there is one)")
	flags.StringVar(&f.Format, "input-format", "", "the `FORMAT` of the input: jsonl, json, csv, tsv or text (default by name or content)")
	flags.StringVar(&f.Encoding, "encoding", "", "the `NAME` of the input's encoding, such as windows-1252 (default UTF-8, or as a byte order mark says)")
}

func (f *fileFlags) addOutput(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "the `FORMAT` of the output: jsonl or csv (default jsonl, or csv for --output FILE.csv)")
	flags.StringVarP(&f.output, "output", "o", "", "write the outcomes to `FILE` (default stdout)")
}

// open checks the flags and reads through the input. The paths in own are never part of it.
func (f *fileFlags) open(ctx context.Context, a *app, paths []string, own ...string) (*batch.Input, error) {
	if f.format != "" && f.format != "jsonl" && f.format != "csv" {
		return nil, usagef("--format is jsonl or csv, and not %.40q", f.format)
	}
	if len(paths) == 0 && isTerminal(a.stdin) {
		return nil, usagef("no input: name files or a folder, or pipe records in")
	}
	f.Columns = f.format == "csv" || f.format == "" && strings.EqualFold(filepath.Ext(f.output), ".csv")
	for _, path := range append(own, f.output) {
		if info, err := os.Stat(path); err == nil {
			f.Exclude = append(f.Exclude, info)
		}
	}
	f.Exclude = append(f.Exclude, fileBehind(a.stdout), fileBehind(a.stderr))
	if output, err := os.Stat(f.output); err == nil && os.SameFile(output, fileBehind(a.stdin)) {
		return nil, usagef("%s is both input and output: write to another file", f.output)
	}
	in, err := batch.Open(ctx, paths, a.stdin, f.Options)
	if ctx.Err() == nil {
		err = usage(err)
	}
	return in, err
}

// fileBehind returns the regular file that a standard stream is redirected to, or nil.
func fileBehind(stream any) fs.FileInfo {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info
		}
	}
	return nil
}

// spare refuses an output that would overwrite one of the files that set the command up.
func (f *fileFlags) spare(paths ...string) error {
	output, _ := os.Stat(f.output) // nil is the same as no file
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, output) {
			return usagef("the output would overwrite %s: write to another file", path)
		}
	}
	return nil
}

// writeRows has run produce rows, and writes and counts each, with a bar for that
// many in all. Fields names the parts of a value that get columns of their own.
func (f *fileFlags) writeRows(a *app, in *batch.Input, rows int, fields []string, run func(each func(*batch.Row) error) error) (tally batch.Tally, err error) {
	out := a.dataWriter()
	if f.output != "" && f.output != "-" {
		file, failed := os.Create(f.output)
		if failed != nil {
			return tally, usage(failed)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		out = file
	}
	progress := a.startProgress(rows, out)
	defer progress.finish()
	write := batch.JSONLines(progress)
	if f.Columns {
		if write, err = batch.CSV(progress, in.Columns, fields); err != nil {
			return tally, err
		}
	}
	err = run(func(row *batch.Row) error {
		if err := write(row); err != nil {
			return fmt.Errorf("writing the output: %w", err)
		}
		tally.Add(row)
		progress.count(&tally, row)
		return nil
	})
	return tally, err
}

// shownBad is how many bad rows are named on stderr.
const shownBad = 20

// reportBad names a bad row, which tally has counted.
func (a *app) reportBad(tally *batch.Tally, row *batch.Row) {
	switch {
	case row.Err == nil:
	case tally.Bad <= shownBad:
		a.say("%s", oneLine(row.Place()+": "+row.Err.Error()))
	case tally.Bad == shownBad+1:
		a.say("Further bad rows are counted but not named here.")
	}
}
