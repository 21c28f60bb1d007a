package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// unfit turns a stream's faults, if it has any, into an error.
func unfit(stream string, faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	cure := "emend changes no stream that exists: use `nats stream edit " + stream + "`, or another nats.prefix"
	return fmt.Errorf("%w: stream %s %s. %s", ErrUnfit, stream, strings.Join(faults, "; and "), cure)
}

// durabilityFaults lists the settings under which stored data goes away by itself, each with its cure.
func durabilityFaults(c jetstream.StreamConfig) (faults []string) {
	if c.Storage != jetstream.FileStorage {
		faults = append(faults, "is kept in memory and would be lost at a restart (use file storage)")
	}
	if c.MaxAge > 0 {
		const fault = "has a max age of %v and would drop what is older (set max age to 0)"
		faults = append(faults, fmt.Sprintf(fault, c.MaxAge))
	}
	bounded := c.MaxBytes > 0 || c.MaxMsgs > 0
	if bounded && c.Discard != jetstream.DiscardNew {
		faults = append(faults, "would drop old messages when full (set discard to new)")
	}
	format, _ := strconv.Atoi(c.Metadata[formatKey]) // a stream that emend did not make has none
	if format > wire.Format {
		const fault = "has format %d and this emend reads up to %d (upgrade emend)"
		faults = append(faults, fmt.Sprintf(fault, format, wire.Format))
	}
	return faults
}

// streamFaults lists the settings that keep the jobs stream or the outcomes stream from doing its job.
func streamFaults(have, want jetstream.StreamConfig) []string {
	faults := durabilityFaults(have)
	if have.MaxMsgsPerSubject > 0 && !have.DiscardNewPerSubject {
		faults = append(faults, "would drop old messages of a subject (lift max messages per subject)")
	}
	if have.Retention != want.Retention {
		faults = append(faults, fmt.Sprintf("has %v retention (it needs %v)", have.Retention, want.Retention))
	}
	for _, subject := range want.Subjects {
		if !slices.ContainsFunc(have.Subjects, func(pattern string) bool { return covers(pattern, subject) }) {
			faults = append(faults, "does not hold "+subject+" (add that subject)")
		}
	}
	if have.NoAck || have.Sealed || have.DenyDelete || have.SubjectTransform != nil {
		faults = append(faults, "is sealed, denies deletes, sends no acks or rewrites subjects (turn that off)")
	}
	return faults
}

// covers reports whether pattern matches all that subject does.
func covers(pattern, subject string) bool {
	patternTokens := strings.Split(pattern, ".")
	subjectTokens := strings.Split(subject, ".")
	for i, token := range patternTokens {
		switch {
		case i >= len(subjectTokens):
			return false
		case token == ">":
			return true
		case token != "*" && token != subjectTokens[i]:
			return false
		}
	}
	return len(patternTokens) == len(subjectTokens)
}
