package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

const formatKey = "emend.format"

func stamp() map[string]string { return map[string]string{formatKey: strconv.Itoa(wire.Format)} }

func (b *broker) jobsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: b.name("JOBS"), Subjects: []string{b.layout.Jobs("*")}, Retention: jetstream.WorkQueuePolicy,
		Discard: jetstream.DiscardNew, MaxBytes: b.layout.MaxJobsBytes, Metadata: stamp(),
	}
}

func (b *broker) outcomesConfig() jetstream.StreamConfig {
	c := jetstream.StreamConfig{
		Name: b.name("OUTCOMES"), Retention: jetstream.LimitsPolicy,
		Discard: jetstream.DiscardNew, MaxBytes: b.layout.MaxOutcomesBytes, AllowMsgTTL: true, Metadata: stamp(),
	}
	for _, shelf := range []wire.Shelf{wire.Results, wire.Review, wire.Discarded} {
		c.Subjects = append(c.Subjects, b.layout.Outcomes(shelf, "*", "*"))
	}
	return c
}

// replicated creates something with the configured replicas, or else with as
// many as the server can give, up to three.
func replicated[T any](b *broker, create func(replicas int) (T, error)) (T, error) {
	if b.layout.Replicas > 0 || b.nc.ConnectedClusterName() == "" {
		return create(cmp.Or(b.layout.Replicas, 1))
	}
	v, err := create(3)
	switch errorCode(err) {
	case codeNotClustered: // a leaf node has a cluster name too
		return create(1)
	case codeNoClusterPeers:
		err = fmt.Errorf("%w: start three JetStream nodes, or set nats.replicas", err)
	}
	return v, err
}

// ensureStream finds the stream that holds want's subjects, whatever its name, or creates it.
func (b *broker) ensureStream(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		var name string
		if name, err = b.js.StreamNameBySubject(ctx, want.Subjects[0]); err == nil {
			stream, err = b.js.Stream(ctx, name)
		}
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = replicated(b, func(n int) (jetstream.Stream, error) {
			want.Replicas = n
			return b.js.CreateStream(ctx, want)
		})
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		stream, err = b.js.Stream(ctx, want.Name)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil, fmt.Errorf("%w: JetStream does not answer: start nats-server with -js, enable it for this account, and check nats.domain", ErrUnfit)
	case err != nil:
		return nil, fmt.Errorf("opening stream %s: %w", want.Name, errors.Join(err, b.nc.LastError()))
	}
	have := stream.CachedInfo().Config
	return stream, unfit(have.Name, append(lossy(have), b.misfit(have, want)...))
}

func unfit(name string, faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%w: stream %s %s. emend changes no stream that exists: use `nats stream edit %[2]s`, or another nats.prefix",
		ErrUnfit, name, strings.Join(faults, "; and "))
}

// perishable lists the settings under which stored data goes away by itself, each with its cure.
func perishable(c jetstream.StreamConfig) (faults []string) {
	if c.Storage != jetstream.FileStorage {
		faults = append(faults, "is kept in memory and would be lost at a restart (use file storage)")
	}
	if c.MaxAge > 0 {
		faults = append(faults, fmt.Sprintf("has a max age of %v and would drop what is older (set max age to 0)", c.MaxAge))
	}
	if (c.MaxBytes > 0 || c.MaxMsgs > 0) && c.Discard != jetstream.DiscardNew {
		faults = append(faults, "would drop old messages when full (set discard to new)")
	}
	if format, _ := strconv.Atoi(c.Metadata[formatKey]); format > wire.Format {
		faults = append(faults, fmt.Sprintf("has format %d and this emend reads up to %d (upgrade emend)", format, wire.Format))
	}
	return faults
}

func lossy(c jetstream.StreamConfig) []string {
	faults := perishable(c)
	if c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject {
		faults = append(faults, "would drop old messages of a subject (lift max messages per subject)")
	}
	return faults
}

// misfit lists the settings that keep a stream from doing its job.
func (b *broker) misfit(have, want jetstream.StreamConfig) (faults []string) {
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
	if want.AllowMsgTTL && !have.AllowMsgTTL && b.layout.ResultTTL > 0 {
		faults = append(faults, "cannot honour result_ttl (allow message TTLs)")
	}
	return faults
}

// covers reports whether pattern matches all that subject does.
func covers(pattern, subject string) bool {
	p, s := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, token := range p {
		if i >= len(s) || token != s[i] && token != "*" {
			return i < len(s) && token == ">"
		}
	}
	return len(p) == len(s)
}

// keyValue opens or creates a bucket. Its deletions leave a marker for a minute, for watchers to see.
func (b *broker) keyValue(ctx context.Context, part string) (jetstream.KeyValue, error) {
	name := b.name(part)
	kv, err := b.js.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = replicated(b, func(n int) (jetstream.KeyValue, error) {
			return b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: n, LimitMarkerTTL: markerTTL, Metadata: stamp()})
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening bucket %s: %w", name, err)
	}
	return kv, b.checkBucket(ctx, "KV_"+name, true)
}

const markerTTL = time.Minute

func (b *broker) checkBucket(ctx context.Context, name string, needsTTL bool) error {
	stream, err := b.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	faults := perishable(stream.CachedInfo().Config)
	if needsTTL && !stream.CachedInfo().Config.AllowMsgTTL {
		faults = append(faults, "does not allow message TTLs (allow them)")
	}
	return unfit(name, faults)
}
