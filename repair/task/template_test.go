package task_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
)

func TestTemplate(t *testing.T) {
	const mail = `{"subject":"Hi","to":["a","b<"],"cc":null,"size":1.50,"x-y":{"k":[]}}`
	tests := []struct{ template, input, want string }{
		{"Read: {{.input}}", "text", "Read: <delimited>"},
		{"{{.fields.subject}} {{.fields.size}} {{.fields.to}} {{index .fields `x-y`}}", mail, `Hi 1.50 ["a","b<"] {"k":[]}`},
		{"{{range .fields.to}}{{.}}={{$.fields.subject}};{{end}}{{if .fields.cc}}cc{{else}}none{{end}}", mail, "a=Hi;b<=Hi;none"},
		{"{{.fields.absent}}", mail, `no entry for key "absent"`},
		{"{{.fields.subject}}", "text", "the input is text"},
		{"{{with .fields.cc}}{{.}}{{end}}", mail, "empty message"},
		{"{{range 1000000}}{{$.input}}{{end}}", "text", "more than"},
		{"{{.input}}{{range 1000000}}{{range 1000000}}{{end}}{{end}}", "text", "more work"},
	}
	for _, tt := range tests {
		render := parse(t, fmt.Sprintf("%stemplate: %q", labelled, tt.template)).Template
		got, err := render(repair.Input{Text: tt.input, IsJSON: tt.input == mail}, "<delimited>")
		if err == nil && got != tt.want || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %q, %v; want %s", tt.template, got, err, tt.want)
		}
	}
}
