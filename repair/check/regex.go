package check

import "regexp"

type regex struct{ re *regexp.Regexp }

func compileRegexp(expr string) (*regex, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	return &regex{re}, nil
}

func (r *regex) match(s string) (bool, error) { return r.re.MatchString(s), nil }
