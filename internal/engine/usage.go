package engine

import "fmt"

// UsageError is a fault in the command line, the config or a task file.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Usage marks err, unless it is nil, as a [UsageError].
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

// Usagef formats a [UsageError].
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }
