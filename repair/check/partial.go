package check

import (
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair"
)

// Partial implements [repair.PartialOutput], for objects and lists.
func (o jsonOutput) Partial() repair.Output {
	_, tree, _ := jsonvalue.Parse(string(o.schema.JSON())) // it has been compiled
	root := schemawalk.Root(tree)
	hasMembers := slices.Contains(root.Types(), "object") || slices.Contains(root.Types(), "array")
	if !hasMembers && len(root.Keys()) == 0 {
		return nil
	}
	optional, prompt := repair.PartialSchema(o.schema.JSON())
	compiled, err := CompileSchema(optional)
	if err != nil { // it refers to one of its own conditions
		return nil
	}
	return partialOutput{JSON(compiled), prompt}
}

type partialOutput struct {
	repair.Output
	prompt string
}

func (o partialOutput) Prompt() string { return o.prompt }

// Partial implements [repair.PartialOutput].
func (o cleanOutput) Partial() repair.Output {
	whole, ok := o.Output.(repair.PartialOutput)
	if !ok {
		return nil
	}
	partial := whole.Partial()
	if partial == nil {
		return nil
	}
	return cleanOutput{partial, o.cleanups}
}
