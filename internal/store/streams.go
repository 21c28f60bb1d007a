package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

const formatKey = "emend.format"

func stamp() map[string]string { return map[string]string{formatKey: strconv.Itoa(wire.Format)} }

// A streamSpec is a stream that emend needs.
type streamSpec struct {
	// config is what the stream is created with.
	config jetstream.StreamConfig

	// isBucket says that only a stream of this very name will do.
	isBucket bool

	// check lists what is wrong with the stream's actual settings, each with its cure.
	check func(have jetstream.StreamConfig) []string

	// share is the part of the account's free storage that the stream takes where each must have a size.
	share float64
}

func (b *broker) jobsSpec() streamSpec {
	config := jetstream.StreamConfig{
		Name:      b.name("JOBS"),
		Subjects:  []string{b.layout.Jobs("*")},
		Retention: jetstream.WorkQueuePolicy,
		MaxBytes:  b.layout.MaxJobsBytes,
	}
	return streamSpec{config: config, share: 0.2, check: func(have jetstream.StreamConfig) []string {
		return streamFaults(have, config)
	}}
}

func (b *broker) outcomesSpec() streamSpec {
	config := jetstream.StreamConfig{Name: b.name("OUTCOMES"), MaxBytes: b.layout.MaxOutcomesBytes, AllowMsgTTL: true}
	for _, kind := range []wire.Kind{wire.Results, wire.Review, wire.Discarded} {
		config.Subjects = append(config.Subjects, b.layout.Outcomes(kind, "*", "*"))
	}
	return streamSpec{config: config, share: 0.4, check: func(have jetstream.StreamConfig) []string {
		faults := streamFaults(have, config)
		if b.layout.ResultTTL > 0 && !have.AllowMsgTTL {
			faults = append(faults, "cannot honour result_ttl (allow message TTLs)")
		}
		return faults
	}}
}

// expiryMarkerTTL is how long a key that has expired leaves a marker, for watchers to see.
const expiryMarkerTTL = time.Minute

// spec is the client library's, less its duplicate window, which a server may not allow.
func (b *bucket) spec() streamSpec {
	config := jetstream.StreamConfig{
		Name:                   b.streamName(),
		Subjects:               []string{b.subject(">")},
		MaxMsgsPerSubject:      1,
		AllowRollup:            true,
		AllowDirect:            true,
		AllowMsgTTL:            true,
		DenyDelete:             true,
		SubjectDeleteMarkerTTL: expiryMarkerTTL,
	}
	return streamSpec{config: config, isBucket: true, share: 0.1, check: func(have jetstream.StreamConfig) []string {
		faults := durabilityFaults(have)
		if !have.AllowMsgTTL {
			faults = append(faults, "does not allow message TTLs (allow them)")
		}
		return faults
	}}
}

func (ob *objects) spec() streamSpec {
	config := jetstream.StreamConfig{
		Name:        ob.streamName(),
		Subjects:    []string{ob.chunkSubject(">"), ob.infoSubject("") + ">"},
		AllowRollup: true,
		AllowDirect: true,
	}
	return streamSpec{config: config, isBucket: true, share: 0.25, check: durabilityFaults}
}

// ensure finds and checks a stream, or creates it.
func (b *broker) ensure(ctx context.Context, spec streamSpec) (jetstream.Stream, error) {
	stream, err := b.find(ctx, spec)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.create(ctx, spec)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		stream, err = b.js.Stream(ctx, spec.config.Name)
	}
	if lacksJetStream(err) {
		const cure = "start nats-server with -js, enable it for this account, and check nats.domain"
		return nil, fmt.Errorf("%w: JetStream does not answer: %s", ErrUnfit, cure)
	}
	if err != nil {
		return nil, fmt.Errorf("opening stream %s: %w", spec.config.Name, errors.Join(err, b.nc.LastError()))
	}
	have := stream.CachedInfo().Config
	return stream, unfit(have.Name, spec.check(have))
}

func lacksJetStream(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// find returns the stream that has the spec's name, or else its subjects.
func (b *broker) find(ctx context.Context, spec streamSpec) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, spec.config.Name)
	if spec.isBucket || !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	name, err := b.js.StreamNameBySubject(ctx, spec.config.Subjects[0])
	if err != nil {
		return nil, err
	}
	return b.js.Stream(ctx, name)
}

// create makes a stream with the configured replicas, or else with as many as the server can give, up to three.
func (b *broker) create(ctx context.Context, spec streamSpec) (jetstream.Stream, error) {
	spec.config.Discard = jetstream.DiscardNew
	spec.config.Metadata = stamp()
	if b.layout.Replicas > 0 || b.nc.ConnectedClusterName() == "" {
		spec.config.Replicas = cmp.Or(b.layout.Replicas, 1)
		return b.createWithinLimits(ctx, spec)
	}
	spec.config.Replicas = 3
	stream, err := b.createWithinLimits(ctx, spec)
	switch errorCode(err) {
	case codeNotClustered: // a leaf node has a cluster name too
		spec.config.Replicas = 1
		return b.createWithinLimits(ctx, spec)
	case codeNoClusterPeers:
		err = fmt.Errorf("%w: start three JetStream nodes, or set nats.replicas", err)
	}
	return stream, err
}

const (
	// assumedStorage stands in for the limit of an account that has none.
	assumedStorage = 8 << 30

	smallestStream = 1 << 20
)

// createWithinLimits gives the stream a size if the account demands one.
func (b *broker) createWithinLimits(ctx context.Context, spec streamSpec) (jetstream.Stream, error) {
	stream, err := b.js.CreateStream(ctx, spec.config)
	if errorCode(err) == codeTooManyStreams {
		return nil, fmt.Errorf("%w: %w: emend needs five, so raise the account's max_streams", ErrUnfit, err)
	}
	if errorCode(err) != codeSizeRequired {
		return stream, err
	}
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the account's limits: %w", err)
	}
	spec.config.MaxBytes = spec.sizeIn(account)
	for { // the server's own limit is not told to clients
		stream, err := b.js.CreateStream(ctx, spec.config)
		tooLarge := errorCode(err) == codeNoStorage || errorCode(err) == codeNoClusterPeers
		if !tooLarge || spec.config.MaxBytes <= smallestStream {
			return stream, err
		}
		spec.config.MaxBytes /= 4
	}
}

// sizeIn returns the stream's share of what an account has not yet reserved.
func (s streamSpec) sizeIn(account *jetstream.AccountInfo) int64 {
	tier, tiered := account.Tiers["R"+strconv.Itoa(s.config.Replicas)]
	if !tiered {
		tier = account.Tier
	}
	free := int64(assumedStorage)
	if tier.Limits.MaxStore > 0 {
		free = (tier.Limits.MaxStore - int64(tier.ReservedStore)) / int64(s.config.Replicas)
	}
	size := max(int64(float64(free)*s.share), smallestStream)
	if most := tier.Limits.StoreMaxStreamBytes; most > 0 {
		return min(size, most)
	}
	return size
}
