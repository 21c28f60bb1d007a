package check

import "github.com/emend/emend/repair/check/internal/rules"

// Rule is a condition on a reply, in CEL. Its Compile method makes a [CompiledRule].
type Rule = rules.Rule

// CompiledRule is a [Rule] that is ready to be one of some [Rules].
type CompiledRule = rules.Compiled

// Rules is a check of rules that share one cost limit.
type Rules = rules.Rules

// Expression is a CEL expression over JSON values, with exact arithmetic and a
// limit on its cost. It is safe for concurrent use.
type Expression = rules.Expression

// CompileExpression compiles source, which may use the named variables.
func CompileExpression(source string, variables ...string) (*Expression, error) {
	return rules.CompileExpression(source, variables...)
}
