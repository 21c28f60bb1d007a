package eval

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Thresholds are shares, from 0 to 1, that a score must keep to.
type Thresholds struct {
	MinValid, MinAccuracy, MinFieldAccuracy float64

	// MaxWrong limits the cases that are valid but wrong. With 1 it allows any number.
	MaxWrong float64
}

// ParseShare reads "0.9" or "90%". It refuses "90", lest a slip make a threshold that anything passes.
func ParseShare(text string) (float64, error) {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		text = number + "e-2"
	}
	share, err := strconv.ParseFloat(text, 64)
	if err == nil && share >= 0 && share <= 1 {
		return share, nil
	}
	return 0, errors.New("want a share from 0 to 1, such as 0.9, or a percentage, such as 90%")
}

// Missed names each threshold that the score does not meet.
func (t Thresholds) Missed(s Score) (missed []string) {
	check := func(what string, part, whole int, least, most float64) {
		share := float64(part) / float64(whole)
		result := fmt.Sprintf("%s: %d of %d %s", s.File, part, whole, what)
		if share < least {
			missed = append(missed, fmt.Sprintf("%s, which is below %.6g%%", result, 100*least))
		} else if share > most {
			missed = append(missed, fmt.Sprintf("%s, which is above %.6g%%", result, 100*most))
		}
	}
	check("are valid", s.Valid, s.Cases, t.MinValid, 1)
	check("are correct", s.Correct, s.Cases, t.MinAccuracy, 1)
	check("are valid but wrong", s.ValidButWrong, s.Cases, 0, t.MaxWrong)
	for _, f := range s.Fields {
		check("are correct at "+cmp.Or(f.Path, "/"), f.Correct, f.Labelled, t.MinFieldAccuracy, 1)
	}
	return missed
}
