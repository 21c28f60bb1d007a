package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

var (
	syntaxPlace = regexp.MustCompile(`^yaml:(?: line (\d+):)?`)
	grouped     = regexp.MustCompile(`^-?[1-9]\d{0,2}(_\d{3})+$`)
	barePoint   = regexp.MustCompile(`^-?\.\d+$`)

	errLarge = fmt.Errorf("larger than the limit of %d MiB once its aliases are expanded", MaxSize>>20)
)

// fromYAML replaces f.text with the JSON that means the same.
func (f *File) fromYAML() error {
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(f.text)); ; {
		var doc yaml.Node
		err := dec.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return f.syntaxError(err)
		}
		if doc.Content[0].ShortTag() == "!!null" {
			continue
		}
		if root != nil {
			return f.at(doc.Line, errors.New("a second document begins here; a file holds one"))
		}
		root = doc.Content[0]
	}
	c := converter{line: 1, spelling: map[int64]string{}}
	if root != nil {
		if err := c.value(root, 0); err != nil {
			return f.at(c.line, err)
		}
	}
	f.text = c.out
	f.spelling = c.spelling
	return nil
}

// syntaxError rewords the parser's error, so that it begins with the file and line.
func (f *File) syntaxError(err error) error {
	place := f.name
	if match := syntaxPlace.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		place += ":" + match[1]
	}
	message := syntaxPlace.ReplaceAllString(err.Error(), "")
	return fmt.Errorf("%s: not valid YAML or JSON:%.200s%s", place, message, syntaxCure(message))
}

// converter writes YAML nodes as JSON, each on the line that it came from.
type converter struct {
	out      []byte
	line     int
	spelling map[int64]string

	// visits bounds the work of merges, which may write nothing.
	visits int
}

// enter moves to a node's line, and returns the node that it stands for.
func (c *converter) enter(n *yaml.Node, depth int) (*yaml.Node, error) {
	for ; c.line < n.Line; c.line++ {
		c.out = append(c.out, '\n')
	}
	if n.Alias != nil {
		n = n.Alias
	}
	switch {
	case depth > maxDepth:
		return nil, errDeep
	case len(c.out) > MaxSize || c.visits > MaxSize:
		return nil, errLarge
	case n.Tag != "" && !strings.HasPrefix(n.Tag, "!!"):
		return nil, fmt.Errorf("unknown tag %.80q; put text that begins with ! in quotes", n.Tag)
	}
	return n, nil
}

func (c *converter) value(n *yaml.Node, depth int) error {
	n, err := c.enter(n, depth)
	if err != nil {
		return err
	}
	switch n.Kind {
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err = c.members(n, map[string]*yaml.Node{}, depth)
		c.close('}')
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, item := range n.Content {
			if err := c.value(item, depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
		}
		c.close(']')
	default:
		err = c.scalar(n)
	}
	return err
}

// close ends a list or map, dropping the comma after its last entry.
func (c *converter) close(bracket byte) {
	body := bytes.TrimRight(c.out, "\n")
	if last := len(body) - 1; body[last] == ',' {
		body[last] = ' '
	}
	c.out = append(c.out, bracket)
}

// members writes the entries of a map and of those that it merges with "<<".
// owner tells which map's value a key takes: the first to name it.
func (c *converter) members(n *yaml.Node, owner map[string]*yaml.Node, depth int) error {
	c.visits += 1 + len(n.Content)
	this := *n // a map that is merged twice owns its keys once
	for i := 0; i < len(n.Content); i += 2 {
		if key := n.Content[i].Value; owner[key] == nil {
			owner[key] = &this
		}
	}
	for i := 0; i < len(n.Content); i += 2 {
		key, err := c.enter(n.Content[i], depth)
		switch value := n.Content[i+1]; {
		case err != nil:
		case key.Kind != yaml.ScalarNode:
			err = errors.New("a key must be text; put a value that begins with { in quotes")
		case key.Tag == "!!merge":
			err = c.merge(value, owner, depth+1)
		case owner[n.Content[i].Value] == &this:
			err = c.member(key, value, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) member(key, value *yaml.Node, depth int) (err error) {
	c.out, err = jsontext.AppendQuote(c.out, key.Value)
	if err != nil {
		return err
	}
	c.out = append(c.out, ':')
	err = c.value(value, depth)
	c.out = append(c.out, ',')
	return err
}

func (c *converter) merge(n *yaml.Node, owner map[string]*yaml.Node, depth int) error {
	n, err := c.enter(n, depth)
	switch {
	case err != nil:
		return err
	case n.Kind == yaml.MappingNode:
		return c.members(n, owner, depth)
	case n.Kind != yaml.SequenceNode:
		return errors.New("<< wants a map or a list of maps")
	}
	c.visits += len(n.Content)
	for _, item := range n.Content {
		if err := c.merge(item, owner, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) scalar(n *yaml.Node) (err error) {
	text := literal(n)
	if text == "" {
		c.out, err = jsontext.AppendQuote(c.out, n.Value)
		return err
	}
	c.out = append(c.out, text...)
	if text != n.Value {
		c.spelling[int64(len(c.out))] = n.Value
	}
	return nil
}

// literal returns the JSON of a scalar that is no string, or "". Dates and
// codes such as 007 stay strings, so that they keep their form.
func literal(n *yaml.Node) string {
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return "null"
	case tag == "!!str":
		return ""
	case tag == "!!bool" && (strings.EqualFold(n.Value, "true") || strings.EqualFold(n.Value, "false")):
		return strings.ToLower(n.Value)
	case grouped.MatchString(n.Value):
		return strings.ReplaceAll(n.Value, "_", "")
	case barePoint.MatchString(n.Value):
		return strings.Replace(n.Value, ".", "0.", 1)
	case jsontext.Value(n.Value).Kind() == '0' && jsontext.Value(n.Value).IsValid():
		return n.Value
	}
	return ""
}
