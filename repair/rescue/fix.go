package rescue

import "slices"

// Fix is one change made to a reply.
type Fix struct {
	// Kind is one of the Fix constants.
	Kind string

	// Path is a JSON Pointer into the mended value. It is empty for a change to
	// the syntax or to the reply as a whole.
	Path string
}

// The kinds of [Fix] made around a value.
const (
	FixBOM        = "bom"
	FixThink      = "think_block"
	FixToken      = "special_token"
	FixFence      = "fence"
	FixProse      = "prose"
	FixRepeated   = "repeated_object"
	FixDecoration = "decoration"
)

// The kinds of [Fix] made to JSON syntax.
const (
	FixComment       = "comments"
	FixSpace         = "unicode_space"
	FixTrailingComma = "trailing_comma"
	FixMissingComma  = "missing_comma"
	FixSingleQuotes  = "single_quotes"
	FixSmartQuotes   = "smart_quotes"
	FixBackticks     = "backticks"
	FixUnquotedKey   = "unquoted_keys"
	FixPython        = "python_literals"
	FixRawNewline    = "raw_newline"
	FixEscape        = "invalid_escape"
	FixLaTeX         = "latex"
)

// The kinds of [Fix] that a schema or a list of labels guides.
const (
	FixDoubleEncoded = "double_encoded"
	FixStringified   = "stringified_nested"
	FixWrapper       = "wrapper_key"
	FixProperties    = "properties_wrapper"
	FixOneElement    = "one_element_array"
	FixNumber        = "string_number"
	FixBoolean       = "string_boolean"
	FixWholeFloat    = "whole_float"
	FixEnumCase      = "enum_case"
	FixKeyCase       = "key_case"
	FixOptionalNull  = "optional_null"
	FixLabelCase     = "label_case"
	FixLabelAlias    = "label_alias"
)

// maxFixes is how many fixes are listed in full. After that only the first of
// each further kind is, so that an outcome stays small.
const maxFixes = 32

type fixes []Fix

// add records a fix to the reply as a whole.
func (f *fixes) add(kind string) {
	if len(*f) == 0 || (*f)[len(*f)-1].Kind != kind { // the same slip tends to come in runs
		f.record(Fix{Kind: kind})
	}
}

func (f *fixes) record(fix Fix) {
	if f.hasRoom(fix.Kind) && !slices.Contains(*f, fix) {
		*f = append(*f, fix)
	}
}

func (f *fixes) hasRoom(kind string) bool {
	return len(*f) < maxFixes || !slices.ContainsFunc(*f, func(fix Fix) bool { return fix.Kind == kind })
}

func (f *fixes) merge(other fixes) {
	for _, fix := range other {
		f.record(fix)
	}
}
