package extract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func replies(texts ...string) *repairtest.Model {
	var turns []repairtest.Turn
	for _, text := range texts {
		turns = append(turns, repairtest.Turn{Text: text})
	}
	return repairtest.Script(turns...)
}

type box[T any] struct {
	V T `json:"v"`
}

type day struct{ time.Time }

func (d *day) UnmarshalJSON(data []byte) (err error) {
	d.Time, err = time.Parse(`"2006-01-02"`, string(data))
	if err != nil {
		return errors.New("write the day as YYYY-MM-DD")
	}
	return nil
}

type celsius float32

// repairs has the model write bad and then good, and wants it told of the problem in between.
func repairs[T any](bad, problem, good string, want T) func(*testing.T) {
	return func(t *testing.T) {
		model := replies(`{"v":`+bad+`}`, `{"v":`+good+`}`)
		got, outcome, err := From[box[T]](t.Context(), model, "text")
		if err != nil || outcome.Status != repair.Repaired || !reflect.DeepEqual(got.V, want) {
			t.Fatalf("got %v, %+v, %v; want %v, repaired", got.V, outcome, err, want)
		}
		if told := model.Calls()[1].Text(); !strings.Contains(told, problem) || !strings.Contains(told, "/v") {
			t.Errorf("the repair does not say %q of /v:\n%s", problem, told)
		}
	}
}

func TestAValueThatDoesNotDecodeExactlyIsRepaired(t *testing.T) {
	noon := time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	for name, test := range map[string]func(*testing.T){
		"int8":        repairs[int8]("300", "fits int8", "30", 30),
		"int64":       repairs[int64]("9223372036854775808", "fits int64", "9007199254740993", 9007199254740993),
		"uint":        repairs[uint]("-1", "fits uint", "2.0", 2),
		"pointer":     repairs("70000", "fits uint16", "1e3", new(uint16(1000))),
		"float64":     repairs("9007199254740993", "losing digits", "0.10", 0.1),
		"named float": repairs[celsius]("16777217", "float32", "36.6", 36.6),
		"any":         repairs[any](`{"n":[12345678901234567891]}`, "/v/n/0", `{"n":[1]}`, map[string]any{"n": []any{1.0}}),
		"time":        repairs(`"2026-03-04T12:00:00"`, "with a zone", `"2026-03-04T12:00:00Z"`, noon),
		"own JSON":    repairs(`"4 March"`, "YYYY-MM-DD", `"2026-03-04"`, day{noon.Add(-12 * time.Hour)}),
		"own text":    repairs(`"10.0.0"`, "too short", `"10.0.0.1"`, netip.MustParseAddr("10.0.0.1")),
		"big":         repairs("1.5", "big.Int", "12", big.NewInt(12)),
		"digits":      repairs[json.Number]("true", "number", "12345678901234567891.10", "12345678901234567891.10"),
		"every item":  repairs("[300,1,400]", "/v/2", "[30,1,40]", []int8{30, 1, 40}),
	} {
		t.Run(name, test)
	}
}

type node struct {
	Name string  `json:"name"`
	Kids []*node `json:"kids,omitempty"`
}

type colour string

func (*colour) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Enum: []any{"red"}} }

func TestSchemas(t *testing.T) {
	type base struct{ ID *int }
	type item struct {
		base
		Size   *string       `json:"size,omitempty" jsonschema:"enum=s,enum=m,description=Small\\, or not"`
		Wait   time.Duration `json:"wait"`
		Colour colour        `json:"colour"`
		Secret string        `json:"-"`
	}
	const tree = `"properties":{"name":{"type":"string"},"kids":{"items":{"anyOf":[{"$ref":"#/$defs/node_1"},` +
		`{"type":"null"}]},"type":"array"}},"additionalProperties":false,"type":"object","required":["name"]}`
	for target, want := range map[reflect.Type]string{
		reflect.TypeFor[*item](): `{"properties":{"ID":{"anyOf":[{"type":"integer"},{"type":"null"}]},` +
			`"size":{"anyOf":[{"type":"string","enum":["s","m"]},{"type":"null"}],"description":"Small, or not"},` +
			`"wait":{"type":"integer","description":"(in nanoseconds)"},"colour":{"enum":["red"]}},` +
			`"additionalProperties":false,"type":"object","required":["ID","wait","colour"]}`,
		reflect.TypeFor[[]string](): `{"items":{"type":"string"},"type":"array"}`,
		reflect.TypeFor[node]():     `{"$defs":{"node_1":{` + tree + `},` + tree,
	} {
		if got, err := schemaOf(target); err != nil || string(got) != want {
			t.Errorf("%v:\ngot  %s, %v\nwant %s", target, got, err, want)
		}
	}
}

func TestRecursiveAndGenericTypes(t *testing.T) {
	type both struct {
		A box[node]
		B box[int]
	}
	got, _, err := From[both](t.Context(), replies(`{"A":{"v":{"name":"a","kids":[{"name":"b"}]}},"B":{"v":1}}`), "text")
	if err != nil || got.A.V.Kids[0].Name != "b" || got.B.V != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func faultOf[T any](options ...Option) func(repair.Model) error {
	return func(model repair.Model) error {
		_, _, err := From[T](context.Background(), model, "text", options...)
		return err
	}
}

func TestMistakesCostNoCall(t *testing.T) {
	type hidden struct{ _ int }
	type misspelt struct {
		N int `jsonschema:"minimun=1"`
	}
	for want, fault := range map[string]func(repair.Model) error{
		"no exported fields":         faultOf[hidden](),
		`"minimun=1" in its`:         faultOf[misspelt](),
		"unsupported type chan int":  faultOf[box[chan int]](),
		"into the interface error":   faultOf[box[error]](),
		"a check takes string":       faultOf[box[int]](Check(func(string) error { return nil })),
		"grounded":                   faultOf[box[int]](Grounded("/w")),
		"attempts must be at least":  faultOf[box[int]](Attempts(0)),
		`did you mean "temperature"`: faultOf[box[int]](Keys("temprature: 1")),
		"the type gives the schema":  faultOf[box[int]](Keys("schema: {}")),
		"then need a task file":      faultOf[box[int]](Keys("then: [receipt]")),
		"price":                      faultOf[box[int]](Budget(budget.Limits{USD: 1e9})),
	} {
		model := replies(`{"v":1}`)
		if err := fault(model); err == nil || !strings.Contains(err.Error(), want) || len(model.Calls()) > 0 {
			t.Errorf("got %v after %d calls, want %q", err, len(model.Calls()), want)
		}
	}
}

func TestEachCallHasItsOwnChecks(t *testing.T) {
	var calls sync.WaitGroup
	for n := range 8 {
		calls.Go(func() {
			even := Check(func(box[int]) error {
				if n%2 == 1 {
					return errors.Join(errors.New("secret one"), errors.New("secret two"))
				}
				return nil
			})
			got, outcome, err := From[box[int]](t.Context(), replies(`{"v":7}`), "text", even, Attempts(2))
			fallback, failed := errors.AsType[*FallbackError](err)
			switch {
			case n%2 == 0 && (err != nil || got.V != 7):
				t.Errorf("got %v, %v", got, err)
			case n%2 == 1 && (!failed || got.V != 0 || outcome.Attempts != 2 || len(fallback.Outcome.Problems) != 2):
				t.Errorf("got %v, %+v, %v", got, outcome, err)
			case strings.Contains(fmt.Sprint(err), "secret"):
				t.Errorf("the error quotes a problem: %v", err)
			}
		})
	}
	calls.Wait()
}

func TestACheckThatCannotJudgeEndsTheCall(t *testing.T) {
	down := errors.New("the database is down")
	check := CheckContext(func(context.Context, box[int]) ([]Problem, error) { return nil, down })
	_, outcome, err := From[box[int]](t.Context(), replies(`{"v":7}`), "text", check)
	if !errors.Is(err, down) || outcome.Usage.Tokens() == 0 {
		t.Errorf("got %v, with usage %+v", err, outcome.Usage)
	}
}

func TestFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bill.txt")
	if err := os.WriteFile(path, []byte("Total 86"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, outcome, err := From[box[int]](t.Context(), replies(`{"v":86}`), "", Files(path), Grounded("/v"))
	if err != nil || got.V != 86 || outcome.Evidence[0].File != "bill.txt" {
		t.Errorf("got %v, %+v, %v", got, outcome, err)
	}
	_, outcome, err = From[box[int]](t.Context(), replies(`{"v":86}`), "", FileData("cut.docx", []byte("PK\x03\x04")))
	if _, fellBack := errors.AsType[*FallbackError](err); !fellBack || outcome.Reason != repair.ReasonUnreadable {
		t.Errorf("a broken file gives %+v, %v", outcome, err)
	}
}

func TestKeysOfATask(t *testing.T) {
	model := replies(`{"v":7}`)
	_, outcome, err := From[box[int]](t.Context(), model, "text", Instructions("Count."), Keys("confidence: {votes: 3}"))
	if err != nil || outcome.Confidence == nil || !strings.HasPrefix(model.Calls()[0].Text(), "Count.") {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestCallsToOneModelShareItsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var early atomic.Int32
		model := repairtest.Func(func(repairtest.Call) repairtest.Turn {
			if time.Since(began) < 30*time.Second {
				early.Add(1)
				return repairtest.Turn{Status: 429, Header: http.Header{"Retry-After": {"30"}}}
			}
			return repairtest.Turn{Text: `{"v":1}`}
		})
		var calls sync.WaitGroup
		for range 5 {
			calls.Go(func() {
				if _, outcome, err := From[box[int]](t.Context(), model, "text"); err != nil || outcome.Attempts != 1 {
					t.Errorf("got %+v, %v", outcome, err)
				}
			})
			time.Sleep(time.Second)
		}
		calls.Wait()
		if early.Load() != 1 {
			t.Errorf("%d calls met the limit, want only the first", early.Load())
		}
	})
}

func TestAHoldEndsTheCallAndCanClear(t *testing.T) {
	for _, tt := range []struct {
		status   int
		options  []Option
		from, to time.Duration
	}{
		{401, nil, 0, time.Second},
		{503, nil, firstWait, firstWait + 5*time.Second},
		{503, []Option{MaxWait(time.Hour)}, time.Hour, time.Hour + 5*time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mended atomic.Bool
			model := repairtest.Func(func(repairtest.Call) repairtest.Turn {
				if mended.Load() {
					return repairtest.Turn{Text: `{"v":1}`, Delay: time.Second}
				}
				return repairtest.Turn{Status: tt.status}
			})
			began := time.Now()
			_, _, err := From[box[int]](t.Context(), model, "text", tt.options...)
			_, held := errors.AsType[*HoldError](err)
			if took := time.Since(began); !held || took < tt.from || took > tt.to {
				t.Errorf("%d: got %v after %v", tt.status, err, took)
			}
			mended.Store(true)
			time.Sleep(10 * time.Minute)
			if _, _, err := From[box[int]](t.Context(), model, "text"); err != nil {
				t.Errorf("%d: once mended: %v", tt.status, err)
			}
		})
	}
}

func TestOpenAIFollowsTheEnvironment(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("OPENAI_API_KEY", "")
	if u, ok := OpenAI("m").(unusable); !ok || !strings.Contains(u.err.Error(), "set OPENAI_API_KEY") {
		t.Errorf("with no key, got %v", u.err)
	}
	model := replies(`["a"]`)
	server := httptest.NewServer(model)
	defer server.Close()
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "k")
	got, _, err := From[[]string](t.Context(), OpenAI("m"), "text")
	if err != nil || len(got) != 1 || model.Calls()[0].Header.Get("Authorization") != "Bearer k" {
		t.Errorf("got %v, %v", got, err)
	}
}

func BenchmarkFrom(b *testing.B) {
	type line struct {
		Item   string  `json:"item"`
		Amount float64 `json:"amount"`
	}
	for _, lines := range []int{3, 300} {
		b.Run(fmt.Sprint(lines, " lines"), func(b *testing.B) {
			text := strings.Repeat("Espresso beans 12.50\n", lines)
			reply, _ := json.Marshal(box[[]line]{V: make([]line, lines)})
			model := replies(strings.ReplaceAll(string(reply), `"","amount":0`, `"Espresso beans","amount":12.50`))
			for b.Loop() {
				if _, _, err := From[box[[]line]](b.Context(), model, text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
