package task

import (
	"fmt"
	"regexp"
)

var (
	// placeholder matches the document's place as other tools write it: {input}, {{ text }}, ${document}.
	placeholder = regexp.MustCompile(`(?i)\$?\{+\s*\.?(input|text|document|fields\.\w+)\s*\}+`)

	undefinedFunction = regexp.MustCompile(`function "(\w+)" not defined$`)
	jinjaTag          = regexp.MustCompile(`\{%-?\s*(if|for|set)\b`)
)

// warnOfPlaceholders tells of what looks as if it were filled in, and goes to the model as it is.
func (c *compiler) warnOfPlaceholders() {
	if found := placeholder.FindString(c.Instructions); found != "" {
		c.warn("/instructions", fmt.Sprintf("instructions: %.80s is sent as it is, and the input follows by itself; "+
			"take it out, or place the input with {{.input}} in a template", found))
	}
	if jinjaTag.MatchString(c.Template) {
		c.warn("/template", "template: {% … %} is sent as it is; write {{if .fields.NAME}}…{{end}} "+
			"or {{range .fields.NAME}}…{{end}}")
	}
}

// withTemplateCure adds to the parser's error for a name without its dot.
func withTemplateCure(err error) error {
	match := undefinedFunction.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	return fmt.Errorf("%w; %s", err, howToWrite(match[1]))
}

// howToWrite says how a template gets at what its author has called name.
func howToWrite(name string) string {
	switch name {
	case "input":
		return "write {{.input}}, with the dot"
	case "fields":
		return "write {{.fields.NAME}}, with the dot"
	}
	return fmt.Sprintf("write {{.input}} for the document, or {{.fields.%.40s}} for a key or column of it", name)
}
