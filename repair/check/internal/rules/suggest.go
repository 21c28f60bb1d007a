package rules

import (
	"fmt"
	"regexp"
	"strings"
)

// habits are what people write who know Python, JavaScript or SQL, each with its form in CEL.
var habits = []struct {
	written *regexp.Regexp
	cure    string
}{
	{regexp.MustCompile(`\{\{|\$\{`), "write a value without braces, as in output.total"},
	{regexp.MustCompile(`\bfor\s+\w+\s+in\b|=>|\blambda\b|\.(every|some|any)\(|\[\*?\]\.`),
		"go through a list with list.all(x, x > 0), list.exists(x, x > 0) or list.map(x, x.amount)"},
	{regexp.MustCompile(`\bif\s`), "write a choice as condition ? a : b"},
	{regexp.MustCompile(`(?i)\sis\s`), "write == null or != null, or has(output.key) for a key that may be absent"},
	{regexp.MustCompile(`(?i)\snot\s+in\s`), "write !(x in list) for not in"},
	{regexp.MustCompile(`(?i)[\s)]and[\s(]|[^&]&[^&]`), "write && for and"},
	{regexp.MustCompile(`(?i)[\s)]or[\s(]|[^|]\|[^|]`), "write || for or"},
	{regexp.MustCompile(`(?i)(^|[\s(])not[\s(]`), "write ! for not, and put a rule that begins with it in quotes"},
	{regexp.MustCompile(`!==|<>`), "write != to compare"},
	{regexp.MustCompile(`===|[^=!<>]=[^=]`), "write == to compare"},
	{regexp.MustCompile(`[\w.]\s*[<>]=?\s*[\w.]+\s*[<>]`), "write a < b && b < c for a < b < c"},
}

// otherNames has, by what other languages call it, a name in CEL.
var otherNames = map[string]string{
	"len": "size(x)", "length": "size(x)", "count": "size(x)",
	"none": "null", "nil": "null", "null": "null", "undefined": "null", "true": "true", "false": "false",
	"str": "string(x)", "float": "number(x)", "strip": "x.trim()", "includes": "x.contains(text), or item in list",
	"lower": "x.lowerAscii()", "tolowercase": "x.lowerAscii()", "upper": "x.upperAscii()",
	"touppercase": "x.upperAscii()", "startswith": "x.startsWith(text)", "endswith": "x.endsWith(text)",
	"match": "x.matches(pattern)", "test": "x.matches(pattern)",
}

var stringLiteral = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)

// suggest returns the likely cure for a source that does not compile, or "". Unknown is the name at fault, if one is.
func suggest(source, unknown string) string {
	if name, ok := otherNames[strings.ToLower(unknown)]; ok {
		return "write " + name
	}
	code := stringLiteral.ReplaceAllString(source, `""`)
	for _, habit := range habits {
		if habit.written.MatchString(code) {
			return habit.cure
		}
	}
	if unknown == "" || strings.Contains(code, unknown+"(") {
		return ""
	}
	return fmt.Sprintf("text goes in quotes, and a key follows what holds it, as in output.%.40s", unknown)
}
