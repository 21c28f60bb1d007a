package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A process looks for expired jobs at least this often, since others may have kept some, and at most this often.
const (
	longestExpiryPause  = time.Minute
	shortestExpiryPause = time.Second
)

// lookBy has [Kept.Expire] look again no later than at.
func (k *Kept) lookBy(at time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if at.Before(k.due) {
		k.due = at
	}
}

func (k *Kept) takeTurn() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.due) {
		return false
	}
	k.due = time.Now().Add(longestExpiryPause)
	return true
}

// Expire deletes the jobs whose time is up. It is cheap to call often: it asks the broker only when some may be.
func (k *Kept) Expire(ctx context.Context) error {
	if !k.takeTurn() {
		return nil
	}
	stream, err := k.js.Stream(ctx, k.objects.streamName())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil || stream.CachedInfo().State.Msgs == 0 {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(k.markerSubject("*")))
	if err != nil {
		return err
	}
	for marker := range info.State.Subjects {
		n, notOurs := strconv.ParseUint(strings.TrimPrefix(marker, k.markerSubject("")), 10, 32)
		if notOurs == nil {
			err = errors.Join(err, k.expire(ctx, stream, info, time.Duration(n)*time.Second))
		}
	}
	return err
}

// expire deletes the expired jobs of one lifetime, by the server's clock and as of info.
func (k *Kept) expire(
	ctx context.Context, stream jetstream.Stream, info *jetstream.StreamInfo, life time.Duration,
) error {
	all := k.subject(seconds(life), ">")
	oldest, err := k.get(ctx, info.Config.Name, nextOn(all, 1))
	if errors.Is(err, ErrNotFound) {
		k.lookBy(time.Now().Add(max(life, shortestExpiryPause)))
		return k.dropIdleMarker(ctx, stream, life, info.TimeStamp)
	}
	if err != nil {
		return err
	}
	cutoff := info.TimeStamp.Add(-life)
	k.lookBy(time.Now().Add(max(oldest.Time.Sub(cutoff), shortestExpiryPause)))
	if oldest.Time.After(cutoff) {
		return nil
	}
	keepingUp := cutoff.Sub(oldest.Time) < 2*longestExpiryPause
	if k.nc.ConnectedServerName() == EmbeddedServerName {
		done, err := k.overwrite(ctx, stream, all, cutoff)
		if done || err != nil {
			return err
		}
		if keepingUp {
			k.lookBy(time.Now())
			return nil
		}
	}
	firstLive, err := k.firstSince(ctx, info, all, cutoff)
	if err != nil || firstLive <= oldest.Seq {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(all), jetstream.WithPurgeSequence(firstLive))
}

// overwriteTime bounds one turn of [Kept.overwrite].
const overwriteTime = time.Second

// overwrite erases the messages up to the cutoff one by one, and reports whether it had time for all. A purge is
// much faster, but leaves their bytes in the server's files. Only emend's own server is sure to allow this.
func (k *Kept) overwrite(
	ctx context.Context, stream jetstream.Stream, subject string, cutoff time.Time,
) (done bool, _ error) {
	began := time.Now()
	done = true
	err := k.each(ctx, k.objects.streamName(), subject, func(m *message) error {
		if m.Time.After(cutoff) {
			return ErrStop
		}
		if time.Since(began) > overwriteTime {
			done = false
			return ErrStop
		}
		return k.remove(ctx, stream, m.Seq, true)
	})
	if errors.Is(err, ErrStop) {
		return done, nil
	}
	return done, err
}

func (k *Kept) dropIdleMarker(ctx context.Context, stream jetstream.Stream, life time.Duration, now time.Time) error {
	marker, err := k.get(ctx, k.objects.streamName(), lastOn(k.markerSubject(seconds(life))))
	if err != nil || now.Sub(marker.Time) < markerLife {
		return IgnoreMissing(err)
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(marker.Subject), jetstream.WithPurgeSequence(marker.Seq+1))
}
