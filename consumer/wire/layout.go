// Package wire is emend's protocol: jobs, outcomes and the subjects that carry
// them. It does no I/O.
package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// Format is the version of all that emend stores.
const Format = 1

// InlineTask is the built-in task whose definition comes with each job.
const InlineTask = repair.InlineTask

// Layout says where an installation keeps its data. The zero value is ready to
// use. Replicas and sizes apply when a stream is created; emend never changes
// one that exists.
type Layout struct {
	// Prefix starts every subject, and names streams and buckets. Zero means "emend".
	Prefix string `json:"prefix,omitzero"`

	// Domain is the JetStream domain, if any.
	Domain string `json:"domain,omitzero"`

	// Replicas is the copies kept. Zero means 3 on a cluster and 1 elsewhere.
	Replicas int `json:"replicas,omitzero"`

	// MaxJobsBytes and MaxOutcomesBytes bound the two streams. Zero means the server's limit.
	MaxJobsBytes     int64 `json:"max_jobs_bytes,omitzero"`
	MaxOutcomesBytes int64 `json:"max_outcomes_bytes,omitzero"`

	// ResultTTL is how long a worker's results are kept, and with them the
	// knowledge that a job was answered. Zero means for ever.
	ResultTTL budget.Duration `json:"result_ttl,omitzero"`
}

var nameSyntax = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// Validate reports a setting that cannot work.
func (l Layout) Validate() error {
	switch {
	case !nameSyntax.MatchString(l.Root()):
		return fmt.Errorf("the prefix %q must be 1 to 64 characters of a-z, 0-9, _ and -", l.Prefix)
	case l.Replicas < 0 || l.Replicas > 5:
		return errors.New("replicas must be from 1 to 5")
	case l.MaxJobsBytes < 0 || l.MaxOutcomesBytes < 0:
		return errors.New("a stream's size cannot be negative")
	case l.ResultTTL != 0 && time.Duration(l.ResultTTL) < time.Second:
		return errors.New("result_ttl must be at least 1s")
	}
	return nil
}

// ValidTask reports a task name that cannot stand in a subject.
func ValidTask(name string) error {
	if !nameSyntax.MatchString(name) {
		return fmt.Errorf("%.80q is no task name: a name is 1 to 64 characters of a-z, 0-9, _ and -", name)
	}
	return nil
}

// Root is the first token of every subject.
func (l Layout) Root() string { return cmp.Or(l.Prefix, "emend") }

// Jobs is the subject of a task's jobs.
func (l Layout) Jobs(task string) string { return l.Root() + ".jobs." + task }

// Kind is the part of an outcome's subject that tells results, review items and discards apart.
type Kind string

// The kinds, and the wildcard for all of them.
const (
	Results   Kind = "results"
	Review    Kind = "review"
	Discarded Kind = "discarded"
	AnyKind   Kind = "*"
)

// Outcomes is the subject of one job's outcomes of one kind. Task and key may be "*".
func (l Layout) Outcomes(kind Kind, task, key string) string {
	return l.Root() + "." + string(kind) + "." + task + "." + key
}

// Key stands for an id in subjects: the first 32 hex digits of its SHA-256.
func Key(id string) string { return digest([]byte(id)) }

// MessageKey is the key of a bad job or an id conflict, which is made from the
// whole message so that it never takes the place of the id's real outcome.
func MessageKey(message []byte) string { return digest(message) }

func digest(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:16])
}

// IsKey reports whether s has the form of a key.
func IsKey(s string) bool { return len(s) == 32 && strings.Trim(s, "0123456789abcdef") == "" }
