package document

import "fmt"

// A Cause is the kind of an [Error].
type Cause string

// The reasons why a file is not read.
const (
	Unknown  Cause = "unknown"   // a format that the package does not read
	Locked   Cause = "locked"    // it needs a password or a key
	Broken   Cause = "broken"    // empty, cut off or damaged
	TooLarge Cause = "too_large" // past a limit of size, pages, pixels, nesting, memory or time
)

// An Error reports a file that cannot be read, now or later. It quotes nothing of the file but its name.
type Error struct {
	File   string // as in [Page.File]
	Cause  Cause
	Detail string // for people: what is wrong, and what to do if anything helps
}

func (e *Error) Error() string { return e.File + ": " + e.Detail }

// refuse makes an [Error] that gets its file's name on the way out.
func refuse(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// damaged leaves out what the parser said, since that may quote the file.
func damaged(what string) error { return refuse(Broken, "the %s is damaged or cut off", what) }
