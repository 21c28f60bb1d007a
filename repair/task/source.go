package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/check"
)

var (
	streamName = regexp.MustCompile(`^[^\s\pC.*>/\\]+$`)

	// subjectFilter is tokens between dots, of which any may be * and the last >.
	subjectFilter = regexp.MustCompile(`^(([^\s\pC.*>]+|\*)\.)*([^\s\pC.*>]+|\*|>)$`)
)

func isSubject(s string) bool { return len(s) <= 1024 && subjectFilter.MatchString(s) }

// Source makes jobs of the messages of an existing stream. It is safe for concurrent use.
type Source struct {
	// Subject filters the stream. Empty takes all of it.
	Stream, Subject string

	// OnlyNew skips the messages from before the task was first run.
	OnlyNew bool

	input, id *check.Expression
}

func (c *compiler) source() (err error) {
	spec := c.Source
	switch {
	case spec == nil:
		return nil
	case len(spec.Stream) > 255 || !streamName.MatchString(spec.Stream):
		return c.file.Errorf("/source/stream", "source.stream must be the name of a stream, not %.80q", spec.Stream)
	case spec.Subject != "" && !isSubject(spec.Subject):
		return c.file.Errorf("/source/subject", "source.subject must be a NATS subject, not %.80q", spec.Subject)
	case spec.Start != "" && spec.Start != "all" && spec.Start != "new":
		return c.file.Errorf("/source/start", "source.start must be all or new, not %.80q", spec.Start)
	}
	s := &Source{Stream: spec.Stream, Subject: spec.Subject, OnlyNew: spec.Start == "new"}
	s.input, err = c.messageExpression("input", spec.Input)
	if err != nil {
		return err
	}
	s.id, err = c.messageExpression("id", spec.ID)
	c.task.Source = s
	return err
}

func (c *compiler) messageExpression(key, source string) (*check.Expression, error) {
	if source == "" {
		return nil, nil
	}
	e, err := check.CompileExpression(source, "body", "subject", "headers")
	if err != nil {
		return nil, c.file.Errorf("/source/"+key, "source.%s: %w", key, err)
	}
	return e, nil
}

// Extract returns the id and input of the job for one message. Without
// expressions the id is empty and the input is the body: JSON if it is JSON,
// and otherwise text. An error is the message's own, and may quote it.
func (s *Source) Extract(
	subject string, headers map[string][]string, body []byte,
) (id string, input json.RawMessage, err error) {
	input, data, err := jsonvalue.Parse(string(body))
	if err != nil {
		data = string(body)
		input, err = jsontext.AppendQuote(nil, body)
		if err != nil {
			return "", nil, errors.New("the message is not UTF-8 text")
		}
	}
	first := make(map[string]any, len(headers))
	for name, values := range headers {
		if len(values) > 0 {
			first[name] = values[0]
		}
	}
	message := map[string]any{"body": data, "subject": subject, "headers": first}
	if s.id != nil {
		id, err = s.extractID(message)
		if err != nil {
			return "", nil, fmt.Errorf("source.id: %w", err)
		}
	}
	if s.input != nil {
		input, err = s.input.Eval(message)
		if err != nil {
			return id, nil, fmt.Errorf("source.input: %w", err)
		}
	}
	return id, input, nil
}

func (s *Source) extractID(message map[string]any) (string, error) {
	value, err := s.id.Eval(message)
	if err != nil {
		return "", err
	}
	id, isString := unquote(value)
	if strings.TrimSpace(id) == "" || !isString && jsontext.Value(value).Kind() != '0' {
		return "", fmt.Errorf("want text or a number, got %.80s", value)
	}
	return id, nil
}
