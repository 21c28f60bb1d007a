package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// rig is a server with a store on a connection from outside, and the warnings and errors that it has logged.
type rig struct {
	*store.Store
	t      *testing.T
	server *embedded.Server
	log    *logBuffer
}

func start(t *testing.T, dir string) *rig {
	t.Helper()
	r := &rig{t: t, log: new(logBuffer)}
	var err error
	log := zerolog.New(r.log).Level(zerolog.WarnLevel)
	r.server, err = embedded.Start(embedded.Config{Dir: dir, Listen: "127.0.0.1:0", Log: log})
	noError(t, err)
	t.Cleanup(r.server.Close)
	nc, err := nats.Connect(r.server.URL(), nats.ReconnectWait(20*time.Millisecond), nats.MaxReconnects(-1))
	noError(t, err)
	t.Cleanup(nc.Close)
	r.Store, err = store.Open(t.Context(), nc, wire.Layout{})
	noError(t, err)
	return r
}

func outcome(id string, status repair.Status, text string) *wire.Outcome {
	return &wire.Outcome{ID: id, Key: wire.Key(id), Task: "t", Outcome: repair.Outcome{Status: status, Detail: text}}
}

func (r *rig) write(id string, status repair.Status, text string) {
	r.t.Helper()
	d, err := r.Outcomes.Draft(r.t.Context(), outcome(id, status, text), nil, false)
	noError(r.t, err)
	noError(r.t, r.Outcomes.Write(r.t.Context(), d, 0))
}

// filesWith lists the files under dir that have text.
func filesWith(t *testing.T, dir, text string) (files []string) {
	t.Helper()
	noError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// crashCopy returns a folder with the files that `kill -9` would leave of a server at rest.
func crashCopy(t *testing.T, dir string) string {
	left := t.TempDir()
	noError(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

func TestAForgottenJobLeavesNoTextOnTheDisk(t *testing.T) {
	const secret = "Confidential-Text "
	dir, ctx := t.TempDir(), t.Context()
	r := start(t, dir)
	other := store.CheckpointID{Task: "t", Key: wire.Key("other")}
	noError(t, r.Queue.Enqueue(ctx, "idle", &wire.Job{ID: "other", Input: wire.Text("queued")}))
	noError(t, r.Checkpoints.Save(ctx, other, &store.Checkpoint{TaskVersion: "kept"}))
	r.write("other", repair.Fallback, strings.Repeat("kept", 1<<19))

	for id, text := range map[string]string{"small": secret, "large": strings.Repeat(secret, 1<<16)} {
		job := &wire.Job{ID: wire.ID(id), Input: wire.Text(text)}
		noError(t, r.Queue.Enqueue(ctx, "t", job))
		consumer, err := r.Feeds.Consumer(ctx, store.Feed{Task: "t"}, time.Minute)
		noError(t, err)
		msg, err := consumer.Next()
		noError(t, err)
		c := &store.Checkpoint{TaskVersion: secret}
		for range 2 {
			noError(t, r.Checkpoints.Save(ctx, store.CheckpointID{Task: "t", Key: wire.Key(id)}, c))
		}
		r.write(id, repair.Fallback, text)
		noError(t, msg.DoubleAck(ctx))
		item, err := r.Outcomes.Find(ctx, "t", id)
		noError(t, err)
		noError(t, r.Reviews.Decide(ctx, item, outcome(id, wire.StatusApproved, text)))
		_, err = r.Cleanup.Forget(ctx, "t", id)
		noError(t, err)
	}
	if len(filesWith(t, dir, secret)) < 4 {
		t.Fatal("deleting alone leaves too little behind for this test to show anything")
	}
	noError(t, r.Embedded.EraseDeleted(ctx))
	if files := filesWith(t, dir, secret); len(files) > 0 {
		t.Errorf("the text is in %v", files)
	}

	crashed := start(t, crashCopy(t, dir))
	for _, r := range []*rig{r, crashed} {
		item, err := r.Outcomes.Find(ctx, "t", "other")
		noError(t, err)
		_, err = r.Outcomes.Load(ctx, item)
		noError(t, err)
		_, err = r.Checkpoints.Get(ctx, other)
		noError(t, err)
		if queued, _ := r.Queue.Counts(ctx); len(queued) != 1 || queued["idle"] != 1 || r.log.String() != "" {
			t.Errorf("queued: %v; log: %s", queued, r.log)
		}
	}
}

// Whatever has been written, replaced and deleted, an erase leaves just the rest, for a clean start and for a rebuild.
func TestErasingKeepsAllThatIsStoredAndNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir, ctx := t.TempDir(), t.Context()
	r := start(t, dir)
	js := natstest.JetStream(r.Store)
	const smallBlocks = 120_000
	config := jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, MaxMsgsPerSubject: 1, MaxBytes: smallBlocks}
	stream, err := js.CreateStream(ctx, config)
	noError(t, err)
	text := func(seq uint64) string { return fmt.Sprintf("<message %d>", seq) }
	stored := map[string]uint64{}
	var last uint64
	for range 6 {
		for range 300 {
			subject := fmt.Sprint("s.", random.IntN(1+random.IntN(80)))
			seq, exists := stored[subject]
			switch choice := random.IntN(10); {
			case exists && choice < 2:
				noError(t, stream.DeleteMsg(ctx, seq))
				delete(stored, subject)
			case choice < 3:
				noError(t, stream.Purge(ctx, jetstream.WithPurgeSubject(subject)))
				delete(stored, subject)
			default:
				last++
				ack, err := js.Publish(ctx, subject, []byte(text(last)+strings.Repeat(".", random.IntN(900))))
				if noError(t, err); ack.Sequence != last {
					t.Fatalf("message %d got the sequence %d", last, ack.Sequence)
				}
				stored[subject] = last
			}
		}
		noError(t, r.Embedded.EraseDeleted(ctx))

		rebuilt := crashCopy(t, dir)
		blocks := filepath.Join(rebuilt, "jetstream", "$G", "streams", "S", "msgs")
		noError(t, os.Remove(filepath.Join(blocks, "index.db")))
		files, _ := filepath.Glob(filepath.Join(blocks, "*.blk"))
		onDisk := 0
		for _, file := range files {
			data, _ := os.ReadFile(file)
			onDisk += bytes.Count(data, []byte("<message "))
		}
		for _, r := range []*rig{r, start(t, rebuilt)} {
			s, err := natstest.JetStream(r.Store).Stream(ctx, "S")
			noError(t, err)
			if state := s.CachedInfo().State; int(state.Msgs) != len(stored) || onDisk != len(stored) || state.LastSeq != last {
				t.Fatalf("%d on the disk and %+v; want %d messages up to %d", onDisk, state, len(stored), last)
			}
			for _, seq := range stored {
				if m, err := s.GetMsg(ctx, seq); err != nil || !bytes.HasPrefix(m.Data, []byte(text(seq))) {
					t.Fatalf("message %d: %v", seq, err)
				}
			}
			if r.log.String() != "" {
				t.Fatal(r.log)
			}
		}
	}
}

func TestDamageIsLoggedAsAnError(t *testing.T) {
	const secret = "Confidential-Text "
	sound := t.TempDir()
	r := start(t, sound)
	for i := range 100 { // two blocks
		r.write(fmt.Sprint(i), repair.FirstTry, strings.Repeat(secret, 6000))
	}
	crashed := crashCopy(t, sound)
	r.server.Close()

	cut := func(path string) error { return os.Truncate(path, 250_000) }
	empty := func(path string) error { return os.Truncate(path, 0) }
	alter := func(path string) error {
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, bytes.Replace(data, []byte(secret), bytes.ToUpper([]byte(secret)), 1), 0o600))
	}
	tests := []struct {
		name, from, file string
		harm             func(path string) error
		want             string
	}{
		{"an early block cut short", sound, "msgs/1.blk", cut, `"messages_lost":75`},
		{"the last block cut short", sound, "msgs/2.blk", cut, `"messages_lost":21`},
		{"the last block emptied", sound, "msgs/2.blk", empty, `"messages_lost":23`},
		{"a block deleted", sound, "msgs/1.blk", os.Remove, `"messages_lost":77`},
		{"the last block deleted", sound, "msgs/2.blk", os.Remove, `"messages_lost":23`},
		{"bytes changed", sound, "msgs/1.blk", alter, `"messages_lost":1,`},
		{"cut short after a crash", crashed, "msgs/1.blk", cut, "1.blk"},
		{"the stream's settings emptied", sound, "meta.inf", empty, "EMEND_OUTCOMES"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := crashCopy(t, tt.from)
			noError(t, tt.harm(filepath.Join(dir, "jetstream", "$G", "streams", "EMEND_OUTCOMES", tt.file)))
			r := start(t, dir)
			r.write("new", repair.FirstTry, "")
			noError(t, r.Outcomes.Scan(t.Context(), store.Scan{}, func(*store.Record) error { return nil }))
			log := r.log.String()
			if !strings.Contains(log, `"level":"error"`) || !strings.Contains(log, tt.want) || strings.Contains(log, secret) {
				t.Errorf("want an error with %s, got:\n%s", tt.want, log)
			}
		})
	}
	for _, dir := range []string{sound, crashed} {
		if log := start(t, dir).log.String(); log != "" {
			t.Errorf("a sound folder logs:\n%s", log)
		}
	}
}

func TestWhatAClientSendsIsNotLogged(t *testing.T) {
	r := start(t, t.TempDir())
	const secret = "Confidential-Text"
	for _, subject := range []string{"$JS.API.STREAM.CREATE.S", "$JS.API.STREAM.MSG.GET.EMEND_JOBS"} {
		for _, body := range []string{secret, `{"` + secret + `":1}`} {
			_, err := r.Conn().Request(subject, []byte(body), 5*time.Second)
			noError(t, err)
		}
	}
	if log := r.log.String(); log == "" || strings.Contains(log, secret) {
		t.Errorf("want a warning without the request, got:\n%s", log)
	}
}
