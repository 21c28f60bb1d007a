package wire

import (
	"cmp"
	"errors"
	"time"

	"github.com/emend/emend/budget"
)

// The default and the limit of [Validator.Patience].
const (
	DefaultPatience = time.Minute
	MaxPatience     = time.Hour
)

// Validator says that a job's caller judges each value too, on the subject [Layout.Checks].
type Validator struct {
	// Patience is how long the job waits for a caller that does not answer. Zero means [DefaultPatience].
	Patience budget.Duration `json:"patience,omitzero"`
}

// Wait is the patience in force.
func (v *Validator) Wait() time.Duration { return cmp.Or(time.Duration(v.Patience), DefaultPatience) }

func (j *Job) validateValidator() error {
	switch {
	case j.Validator == nil:
		return nil
	case j.ID == "":
		return errors.New("a job with a validator needs an id, by which its caller is found")
	case j.Validator.Wait() < 0 || j.Validator.Wait() > MaxPatience:
		return errors.New("validator.patience must be above zero, and at most 1h")
	}
	return nil
}

// Checks is the subject on which the caller of one job is asked to judge its values.
func (l Layout) Checks(task, key, fingerprint string) string {
	return l.Root() + ".checks." + Key(task+"."+key+"."+fingerprint)
}
