package wire_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func fingerprint(t *testing.T, message string) string {
	t.Helper()
	job, err := wire.DecodeJob([]byte(message))
	if err != nil {
		t.Fatal(err)
	}
	return job.Fingerprint()
}

func TestKeyIsTheStartOfTheSHA256(t *testing.T) {
	if got := wire.Key("abc"); got != "ba7816bf8f01cfea414140de5dae2223" || !wire.IsKey(got) {
		t.Errorf("got %s", got)
	}
}

func TestFingerprint(t *testing.T) {
	tests := []struct {
		name, a, b string
		same       bool
	}{
		{"ignores escapes", `{"input":"é<"}`, `{"input":"\u00e9\u003c"}`, true},
		{"ignores how a character is escaped", `{"input":"\"\\\b\f\n\r\t` + "\x7f\u2028" + `"}`, `{"input":"\u0022\u005C\u0008\u000c\u000a\u000d\u0009\u007f\u2028"}`, true},
		{"ignores an escaped slash", `{"input":"a/b"}`, `{"input":"a\/b"}`, true},
		{"ignores spacing and key order", `{"input":{"a":1,"b":[2]}}`, `{"input": { "b": [ 2 ], "a": 1 }}`, true},
		{"ignores all but input and task", `{"input":"x"}`, `{"input":"x","meta":1,"budget":{"attempts":1},"task":null}`, true},
		{"tells large numbers apart", `{"input":9007199254740993}`, `{"input":9007199254740992}`, false},
		{"tells text from JSON", `{"input":"1"}`, `{"input":1}`, false},
		{"covers the inline task", `{"input":"x","task":{"labels":["a"]}}`, `{"input":"x","task":{"labels":["b"]}}`, false},
	}
	for _, tt := range tests {
		if same := fingerprint(t, tt.a) == fingerprint(t, tt.b); same != tt.same {
			t.Errorf("%s: same is %t", tt.name, same)
		}
	}
}

func TestAJobAboveTheLimitIsRefusedUnread(t *testing.T) {
	if _, err := wire.DecodeJob(make([]byte, wire.MaxJobBytes+1)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestAnOutcomeOfALaterFormatIsRefused(t *testing.T) {
	if o, err := wire.DecodeOutcome([]byte(`{"id":"1","format":1,"added":true}`)); err != nil || o.ID != "1" {
		t.Errorf("an added key: %v", err)
	}
	if _, err := wire.DecodeOutcome([]byte(`{"format":2}`)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format: %v", err)
	}
}

// Whatever a producer sends, it can be stored as an outcome, or it would be delivered for ever.
func FuzzDecodeJob(f *testing.F) {
	for _, seed := range []string{
		`{"id":7,"input":{"a":[1e400]},"meta":{"n":0.10},"budget":{"usd":1e-3,"timeout":"1s"},"deadline":"2031-05-04T10:00:00+02:00"}`,
		`{"input":"\ud800"}`, `{"id":"a","meta":[[[]]],"x":1}`, `{"ref":{"object":"o","bytes":1}}`, "\xff", `null`,
		`{"input":"x","retry":{"at":"0000-01-01T00:00:00+23:59"}}`, `{"ref":{},"meta":{"a":1,"a":2}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		o := &wire.Outcome{}
		job, err := wire.DecodeJob(message)
		if err == nil {
			o.ID, o.Meta, o.Job = string(job.ID), job.Meta, job
		} else {
			o.ID, o.Meta = store.BadJobNames(message)
			o.Problems = []repair.Problem{{Message: strings.ToValidUTF8(err.Error(), "?")}}
			o.SetRaw(message)
		}
		data, err := wire.Encode(o)
		if err != nil {
			t.Fatal(err)
		}
		back, err := wire.DecodeOutcome(data)
		if err != nil || back.ID != o.ID || o.Job != nil && back.Job.Fingerprint() != job.Fingerprint() {
			t.Fatalf("%s came back as %+v, %v", data, back, err)
		}
	})
}

func TestTheNextJobTakesNothingThatWasMeantForTheFirstTask(t *testing.T) {
	const kept = `"id":"a","input":"text","meta":{"row":1}`
	job, err := wire.DecodeJob([]byte(`{` + kept +
		`,"validator":{},"task":{"labels":["x","z"]},"model":"fast","budget":{"attempts":1}}`))
	if err != nil {
		t.Fatal(err)
	}
	if next, err := wire.Encode(job.Next("a")); err != nil || string(next) != `{`+kept+`}` {
		t.Errorf("got %s, %v", next, err)
	}
}
