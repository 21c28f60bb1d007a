package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// A template can come from a producer, so its size, steps, time and result are all bounded.
const (
	maxTemplateSize  = 64 << 10
	maxTemplateSteps = 2_000_000
	maxTemplateTime  = 10 * time.Second
)

// templateFunctions are those that cannot make a value larger.
var templateFunctions = []string{"and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge", "len", "index"}

func compileTemplate(source string) (func(repair.Input, string) (string, error), error) {
	if len(source) > maxTemplateSize {
		return nil, fmt.Errorf("template: larger than the limit of %d KiB", maxTemplateSize>>10)
	}
	t, err := template.New("line").Option("missingkey=error").Parse(source)
	if err != nil {
		return nil, withTemplateCure(err)
	}
	var uses templateUses
	if err := uses.inspect(t.Root, true); err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	if !uses.input && !uses.fields {
		return nil, errors.New("template: it must show the document, with {{.input}} or {{.fields.NAME}}")
	}
	return func(in repair.Input, delimited string) (string, error) {
		values := map[string]any{"input": delimited}
		if uses.fields {
			if !in.IsJSON {
				return "", errors.New("it uses .fields, but the input is text")
			}
			_, data, err := jsonvalue.Parse(in.Text)
			if err != nil {
				return "", err
			}
			values["fields"] = printable(data)
		}
		out := boundedWriter{limit: 1<<20 + 4*len(delimited), until: time.Now().Add(maxTemplateTime)}
		if err := t.Execute(&out, values); err != nil {
			return "", err
		}
		if strings.TrimSpace(out.text.String()) == "" {
			return "", errors.New("it gives an empty message")
		}
		return out.text.String(), nil
	}, nil
}

type templateUses struct{ input, fields bool }

// inspect refuses what is not allowed, and makes every loop write, so that the
// writer counts its turns. atTop says that the dot is still the template's data.
func (u *templateUses) inspect(node parse.Node, atTop bool) error {
	var inside []parse.Node
	switch n := node.(type) {
	case *parse.ListNode:
		inside = n.Nodes
	case *parse.ActionNode:
		inside = []parse.Node{n.Pipe}
	case *parse.ChainNode:
		inside = []parse.Node{n.Node}
	case *parse.PipeNode:
		for _, command := range n.Cmds {
			inside = append(inside, command.Args...)
		}
	case *parse.IfNode:
		return u.branch(&n.BranchNode, atTop, atTop)
	case *parse.WithNode:
		return u.branch(&n.BranchNode, atTop, false)
	case *parse.RangeNode:
		n.List.Nodes = slices.Insert(n.List.Nodes, 0, parse.Node(&parse.TextNode{}))
		return u.branch(&n.BranchNode, atTop, false)
	default:
		return u.leaf(node, atTop)
	}
	for _, child := range inside {
		if err := u.inspect(child, atTop); err != nil {
			return err
		}
	}
	return nil
}

func (u *templateUses) branch(n *parse.BranchNode, atTop, bodyAtTop bool) error {
	err := errors.Join(u.inspect(n.Pipe, atTop), u.inspect(n.List, bodyAtTop))
	if err == nil && n.ElseList != nil {
		return u.inspect(n.ElseList, atTop)
	}
	return err
}

func (u *templateUses) leaf(node parse.Node, atTop bool) error {
	switch n := node.(type) {
	case *parse.TemplateNode:
		return errors.New("it cannot call other templates")
	case *parse.IdentifierNode:
		if !slices.Contains(templateFunctions, n.Ident) {
			available := strings.Join(templateFunctions, ", ")
			return fmt.Errorf("%s is not available; the functions are %s", n.Ident, available)
		}
	case *parse.FieldNode:
		if atTop {
			return u.use(n.Ident)
		}
	case *parse.VariableNode:
		if n.Ident[0] == "$" && len(n.Ident) > 1 {
			return u.use(n.Ident[1:])
		}
	}
	return nil
}

func (u *templateUses) use(path []string) error {
	switch name := path[0]; name {
	case "input":
		if len(path) > 1 {
			return fmt.Errorf(".input is the whole document as text; write {{.fields.%.40s}} for a key of it", path[1])
		}
		u.input = true
	case "fields":
		u.fields = true
	default:
		return fmt.Errorf("unknown value .%s; there are .input and .fields: %s", name, howToWrite(name))
	}
	return nil
}

// boundedWriter collects a template's text, and stops the template at any of its limits.
type boundedWriter struct {
	text         strings.Builder
	limit, steps int
	until        time.Time
}

func (w *boundedWriter) Write(b []byte) (int, error) {
	if w.text.Len()+len(b) > w.limit {
		return 0, fmt.Errorf("it gives more than %d bytes", w.limit)
	}
	w.steps++
	if w.steps > maxTemplateSteps || time.Now().After(w.until) {
		return 0, errors.New("it needs more work than a template is allowed")
	}
	return w.text.Write(b)
}

// These print as JSON, not in Go's notation. Like null in JSON, a nil list is false in a condition.
type (
	object map[string]any
	list   []any
)

func (o object) String() string { return showJSON(o) }
func (l list) String() string   { return showJSON(l) }

func showJSON(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // it came from JSON
	return strings.TrimSuffix(b.String(), "\n")
}

// printable converts decoded JSON in place.
func printable(data any) any {
	switch data := data.(type) {
	case nil:
		return list(nil)
	case map[string]any:
		for key, member := range data {
			data[key] = printable(member)
		}
		return object(data)
	case []any:
		for i, item := range data {
			data[i] = printable(item)
		}
		return append(list{}, data...)
	}
	return data
}
