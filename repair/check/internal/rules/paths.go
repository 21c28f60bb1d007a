package rules

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/emend/emend/internal/schemawalk"
)

// A pathFinder collects the parts of the output that an expression names.
type pathFinder struct {
	macros *ast.SourceInfo
	paths  [][]string
}

// bindings holds the path that each variable stands for. Nil is a value that is no part of the output.
type bindings map[string][]string

func outputPaths(tree *ast.AST) [][]string {
	f := pathFinder{macros: tree.SourceInfo()}
	f.visit(tree.Expr(), bindings{outputVariable: {}})
	return f.paths
}

// visit returns the path of the part of the output that e evaluates to, or nil.
func (f *pathFinder) visit(e ast.Expr, variables bindings) []string {
	var operands []ast.Expr
	switch e.Kind() {
	case ast.IdentKind:
		return variables[e.AsIdent()]
	case ast.SelectKind:
		return f.extend(f.visit(e.AsSelect().Operand(), variables), e.AsSelect().FieldName())
	case ast.CallKind:
		return f.visitCall(e.AsCall(), variables)
	case ast.ComprehensionKind:
		return f.visitLoop(e, variables)
	case ast.ListKind:
		operands = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			operands = append(operands, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	}
	for _, operand := range operands {
		f.visit(operand, variables)
	}
	return nil
}

func (f *pathFinder) visitCall(call ast.CallExpr, variables bindings) []string {
	args := call.Args()
	switch call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		f.visit(args[1], variables)
		key, isKey := args[1].AsLiteral().(types.String)
		if !isKey {
			key = schemawalk.Any
		}
		return f.extend(f.visit(args[0], variables), string(key))
	}
	if call.IsMemberFunction() {
		target := f.visit(call.Target(), variables)
		if call.FunctionName() == "orValue" && len(args) == 1 && isEmptyList(args[0]) {
			return target
		}
	}
	for _, arg := range args {
		f.visit(arg, variables)
	}
	return nil
}

func isEmptyList(e ast.Expr) bool { return e.Kind() == ast.ListKind && e.AsList().Size() == 0 }

// visitLoop follows a macro such as all, map or filter.
func (f *pathFinder) visitLoop(e ast.Expr, variables bindings) []string {
	loop := e.AsComprehension()
	list := f.visit(loop.IterRange(), variables)
	f.visit(loop.AccuInit(), variables)

	inner := maps.Clone(variables)
	inner[loop.AccuVar()] = nil
	inner[loop.IterVar()] = child(list, schemawalk.Any)
	f.visit(loop.LoopStep(), inner)
	f.visit(loop.Result(), inner)

	macro, ok := f.macros.GetMacroCall(e.ID())
	if ok && macro.AsCall().FunctionName() == operators.Filter {
		return list
	}
	return nil
}

// extend records and returns the path of a member.
func (f *pathFinder) extend(parent []string, token string) []string {
	path := child(parent, token)
	if path != nil {
		f.paths = append(f.paths, path)
	}
	return path
}

func child(parent []string, token string) []string {
	if parent == nil {
		return nil
	}
	return append(slices.Clip(parent), token)
}
