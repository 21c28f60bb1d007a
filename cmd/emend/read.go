package main

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document"
	"github.com/spf13/cobra"
)

// readBytes reads a file, or stdin, that is no larger than a job.
func (a *app) readBytes(path string) ([]byte, error) {
	from := a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		from = f
	}
	data, err := io.ReadAll(io.LimitReader(from, wire.MaxJobBytes+1))
	if err == nil && len(data) > wire.MaxJobBytes {
		err = fmt.Errorf("it is above the limit of %d bytes", wire.MaxJobBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func (a *app) readText(path string) (string, error) {
	data, err := a.readBytes(path)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

// decodeText takes UTF-8, or UTF-16 with a byte order mark.
func decodeText(path string, data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

// documentText reads a file, such as a PDF, as a worker would without a model.
func documentText(ctx context.Context, path string, data []byte) (string, error) {
	doc, err := document.Read(ctx, []document.File{{Name: filepath.Base(path), Data: data}}, document.Options{})
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(doc.Pages, func(p document.Page) bool { return p.Picture }) {
		return "", fmt.Errorf("%s has a scan or a photo, which only a model can read: give its text instead", path)
	}
	return doc.Text, nil
}

// readInput reads a document. A JSON object or list counts as JSON, as it would in a job.
func (a *app) readInput(ctx context.Context, path string) (repair.Input, error) {
	if path == "" {
		return repair.Input{}, nil
	}
	data, err := a.readBytes(path)
	if err != nil {
		return repair.Input{}, err
	}
	if document.IsDocument(path, data) {
		text, err := documentText(ctx, path, data)
		return repair.Input{Text: text}, err
	}
	text, err := decodeText(path, data)
	if err != nil {
		return repair.Input{}, err
	}
	job := wire.Job{Input: []byte(text)}
	if strings.IndexAny(text, "{[") == 0 && stdjson.Valid(job.Input) {
		return job.Document(), nil
	}
	return repair.Input{Text: text}, nil
}

// readFlagFile reads the file that a flag names, or stdin for "-". It returns nil if the flag is not set.
func (a *app) readFlagFile(cmd *cobra.Command, flag string) ([]byte, error) {
	if !cmd.Flags().Changed(flag) {
		return nil, nil
	}
	text, err := a.readText(cmd.Flag(flag).Value.String())
	if err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, usagef("--%s: %w", flag, err)
	}
	return []byte(text), nil
}
