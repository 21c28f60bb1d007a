package repair

import (
	"reflect"
	"slices"
)

// WithCheck returns a task like t that runs one more check, last. It leaves t as it is, so t may be in use.
func (t *Task) WithCheck(c Check) *Task {
	next := new(Task)
	from, to := reflect.ValueOf(t).Elem(), reflect.ValueOf(next).Elem()
	for i := range to.NumField() {
		if to.Field(i).CanSet() { // the other fields are caches, which must not be copied
			to.Field(i).Set(from.Field(i))
		}
	}
	next.Checks = append(slices.Clip(t.Checks), c)
	return next
}
