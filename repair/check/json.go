package check

import (
	"encoding/json"
	"errors"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/rescue"
)

// JSON is the output of a task whose replies are JSON that fits schema.
func JSON(schema *Schema) repair.Output {
	return jsonOutput{schema, rescue.NewGuide(schema.JSON())}
}

type jsonOutput struct {
	schema *Schema
	guide  *rescue.Guide
}

func (o jsonOutput) Prompt() string { return repair.SchemaPrompt(o.schema.JSON()) }

func (o jsonOutput) Schema() json.RawMessage { return o.schema.JSON() }

func (o jsonOutput) Read(reply string, mend bool) repair.Reading {
	compact, data, err := jsonvalue.Parse(reply)
	if err != nil && !mend {
		return unreadable(err)
	}
	strict := repair.Reading{Value: repair.Value{JSON: compact, Data: data}}
	if err == nil {
		strict.Problems = o.schema.Validate(data)
		valid := len(strict.Problems) == 0
		if valid && !o.guide.Suspects(reply, data) {
			return strict
		}
		if !valid && !mend {
			return strict
		}
	}
	mended, failure := rescue.JSON(reply, o.guide)
	switch {
	case failure != nil:
		return unreadable(failure)
	case err == nil && len(mended.Fixes) == 0:
		return strict
	case !mend:
		strict.Problems = misreadings(mended.Fixes)
		return strict
	}
	return repair.Reading{
		Value:    repair.Value{JSON: mended.JSON, Data: mended.Data},
		Fixes:    listFixes(mended.Fixes),
		Problems: o.schema.Validate(mended.Data),
	}
}

// misreadings reports what would be wrong in a valid value that may not be mended.
func misreadings(fixes []rescue.Fix) (problems []repair.Problem) {
	for _, fix := range fixes {
		var message string
		switch fix.Kind {
		case rescue.FixLaTeX:
			message = `a LaTeX command reads as a control character; write its backslash as \\`
		case rescue.FixKeyCase:
			message = "spell this key exactly as the schema does"
		case rescue.FixWrapper, rescue.FixProperties:
			message = "give the object itself, without a key around it"
		default:
			continue
		}
		problems = append(problems, repair.Problem{Path: fix.Path, Message: message, Check: repair.CheckSchema})
	}
	return problems
}

// unreadable is the reading of a reply that holds no value.
func unreadable(err error) repair.Reading {
	problem := repair.Problem{Message: err.Error(), Check: repair.CheckSyntax}
	if located, ok := errors.AsType[*jsonvalue.Error](err); ok {
		problem.Path, problem.Message = located.Path, located.Err.Error()
	}
	return repair.Reading{Problems: []repair.Problem{problem}}
}

func listFixes(fixes []rescue.Fix) (listed []repair.Fix) {
	for _, fix := range fixes {
		listed = append(listed, repair.Fix{Kind: fix.Kind, Path: fix.Path})
	}
	return listed
}
