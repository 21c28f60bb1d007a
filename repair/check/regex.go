package check

import "github.com/emend/emend/repair/check/internal/ecma"

// regex is a regular expression with the meaning that it has in a schema.
type regex struct{ compiled *ecma.Regexp }

func compileRegexp(expr string) (*regex, error) {
	compiled, err := ecma.Compile(expr)
	if err != nil {
		return nil, err
	}
	return &regex{compiled}, nil
}

// match fails only when it runs out of time, which must not count as either answer.
func (r *regex) match(s string) (bool, error) { return r.compiled.Match(s) }
