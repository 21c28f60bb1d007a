package recall

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/emend/emend/internal/shareddata"
)

func ids(matches []Match) string {
	var found []string
	for _, m := range matches {
		found = append(found, m.ID)
	}
	return strings.Join(found, " ")
}

func TestNearest(t *testing.T) {
	var x Index
	for _, c := range []Case{
		{ID: "card", Input: "My card was stolen yesterday"},
		{ID: "old", Input: "Where is my refund?"},
		{ID: "refund", Input: "Where is my refund?"},
		{ID: "chinese", Input: "我的银行卡丢了"},
		{ID: "emoji", Input: "👍"},
		{ID: "empty"},
		{ID: "theirs", Scope: "acme", Input: "Somebody stole my card"},
	} {
		x.Add(c)
	}
	for _, tt := range []struct {
		name  string
		query Query
		want  string
	}{
		{"other forms of a word match", Query{Input: "somebody STOLE the cards", Limit: 1}, "card"},
		{"the newest of equal inputs stands for all", Query{Input: "refund", Limit: 5}, "refund"},
		{"a script with no spaces", Query{Input: "卡丢了怎么办", Limit: 5}, "chinese"},
		{"emoji", Query{Input: "👍!", Limit: 5}, "emoji"},
		{"nothing in common", Query{Input: "zzz", Limit: 5}, ""},
		{"no words", Query{Input: "?", Limit: 5}, ""},
		{"a scope sees only its own", Query{Scope: "acme", Input: "my card was stolen", Limit: 5}, "theirs"},
		{"an unknown scope", Query{Scope: "other", Input: "my card", Limit: 5}, ""},
		{"skipped", Query{Input: "refund", Limit: 1, Skip: func(m Match) bool { return m.ID == "refund" }}, "old"},
	} {
		if got := ids(x.Nearest(tt.query)); got != tt.want {
			t.Errorf("%s: found %q, want %q", tt.name, got, tt.want)
		}
	}
	if got := x.Nearest(Query{Input: "where IS my refund", Limit: 1})[0].Similarity; got != 1 {
		t.Errorf("the same words have a similarity of %v", got)
	}
}

// sentences makes short texts of words whose frequencies fall off as a language's do.
func sentences(seed uint64) func() string {
	random := rand.New(rand.NewPCG(seed, 1))
	words := make([]string, 20_000)
	for i := range words {
		for range 2 + random.IntN(7) {
			words[i] += string("eeettaaooiinnsshrdlcumwfgypbvk"[random.IntN(30)])
		}
	}
	zipf := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))
	return func() string {
		var sentence []string
		for range 6 + random.IntN(12) {
			sentence = append(sentence, words[zipf.Uint64()])
		}
		return strings.Join(sentence, " ")
	}
}

func TestAnIndexThatHasChangedIsLikeANewOne(t *testing.T) {
	random, next := rand.New(rand.NewPCG(1, 2)), sentences(1)
	var changed, fresh Index
	cases := map[string]Case{}
	for range 2000 {
		id := strconv.Itoa(random.IntN(150))
		if random.IntN(3) == 0 {
			changed.Remove(id)
			delete(cases, id)
			continue
		}
		cases[id] = Case{ID: id, Scope: strconv.Itoa(random.IntN(2)), Input: next(), Labels: []string{"a"}, Class: id[:1]}
		changed.Add(cases[id])
	}
	for _, id := range changed.IDs() {
		fresh.Add(cases[id])
	}
	if changed.Len() != len(cases) || changed.bytes != fresh.bytes || changed.Count("0", "a") != fresh.Count("0", "a") {
		t.Errorf("%d cases in %d bytes, want %d in %d", changed.Len(), changed.bytes, len(cases), fresh.bytes)
	}
	for range 100 {
		q := Query{Scope: "0", Input: next(), Limit: 8}
		if got, want := fmt.Sprint(changed.Nearest(q)), fmt.Sprint(fresh.Nearest(q)); got != want {
			t.Fatalf("found %s, want %s", got, want)
		}
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsBoundedAndTheOldestGoFirst(t *testing.T) {
	const limit, added = 4 << 20, 12_000
	for name, scopes := range map[string]int{"one scope": 1, "a scope for each case": added} {
		next := sentences(2)
		before := heap()
		x := &Index{MaxBytes: limit}
		for i := range added {
			x.Add(Case{ID: strconv.Itoa(i), Scope: strconv.Itoa(i % scopes), Input: next(), Class: strconv.Itoa(i % 77)})
		}
		if used := heap() - before; used > limit*11/10 || used < limit/2 {
			t.Errorf("%s: the index takes %d bytes, with a limit of %d", name, used, limit)
		}
		if got, want := x.IDs()[0], strconv.Itoa(added-x.Len()); got != want {
			t.Errorf("%s: the oldest case is %s, want %s", name, got, want)
		}
		runtime.KeepAlive(next)
	}
}

func TestSearchesWhileCasesChange(t *testing.T) {
	var x Index
	x.Add(Case{ID: "stays", Input: "quixotic jazz"})
	var all sync.WaitGroup
	for seed := range uint64(3) {
		all.Go(func() {
			next := sentences(seed)
			for i := range 200 {
				x.Add(Case{ID: strconv.Itoa(i % 20), Input: next()})
				x.Remove(strconv.Itoa(i % 7))
				if got := ids(x.Nearest(Query{Input: "quixotic jazz", Limit: 1})); got != "stays" {
					t.Errorf("found %q", got)
				}
			}
		})
	}
	all.Wait()
}

func TestAWordThatTellsClassesApartOutweighsRarerOnes(t *testing.T) {
	var x Index
	for i, c := range [][2]string{
		{"refund", "refund missing"}, {"refund", "refund late"}, {"refund", "no refund"}, {"refund", "refund where"},
		{"card", "kindly advise card"}, {"fee", "kindly advise on this fee"},
	} {
		x.Add(Case{ID: strconv.Itoa(i), Class: c[0], Input: c[1]})
	}
	matches := x.Nearest(Query{Input: "kindly advise refund", Limit: 6})
	if nearest, best := matches[0].Class, bestSupported(matches); nearest != "card" || best != "refund" {
		t.Errorf("the nearest case is of %s, and the best supported class is %s", nearest, best)
	}
}

func bestSupported(matches []Match) string {
	return slices.MaxFunc(matches, func(a, b Match) int { return cmp.Compare(a.Support, b.Support) }).Class
}

func TestTheClassOfASkippedCaseChangesNothing(t *testing.T) {
	next := sentences(4)
	var x Index
	for i := range 200 {
		x.Add(Case{ID: strconv.Itoa(i), Class: strconv.Itoa(i % 5), Input: next()})
	}
	for range 20 {
		q := Query{Input: next(), Limit: 8, Skip: func(m Match) bool { return m.Similarity == 1 }}
		seen := map[string]bool{}
		for class := range 5 {
			x.Add(Case{ID: "own", Class: strconv.Itoa(class), Input: q.Input})
			x.Add(Case{ID: "copy", Class: strconv.Itoa(class), Input: q.Input})
			seen[fmt.Sprint(x.Nearest(q))] = true
		}
		if len(seen) != 1 {
			t.Fatalf("the matches depend on the skipped cases' class: %v", seen)
		}
	}
}

func TestTheRightIntentIsWellSupported(t *testing.T) {
	file, err := os.Open(shareddata.Path(t, "data/banking77-pool.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var x Index
	for i, row := range rows[1:1001] {
		x.Add(Case{ID: strconv.Itoa(i), Input: row[0], Class: row[1]})
	}
	var first, amongFive float64
	queries := rows[1001:]
	for _, row := range queries {
		matches := x.Nearest(Query{Input: row[0], Limit: 32})
		for place := 1; place <= 5 && len(matches) > 0; place++ {
			class := bestSupported(matches)
			if class == row[1] {
				amongFive++
			}
			if class == row[1] && place == 1 {
				first++
			}
			matches = slices.DeleteFunc(matches, func(m Match) bool { return m.Class == class })
		}
	}
	first, amongFive = first/float64(len(queries)), amongFive/float64(len(queries))
	t.Logf("the right label is the best supported for %.3f, and among the best five for %.3f", first, amongFive)
	if first < 0.76 || amongFive < 0.94 {
		t.Error("that is too few")
	}
}

func BenchmarkNearestOf100000(b *testing.B) {
	next := sentences(3)
	before := heap()
	var x Index
	var queries []string
	for i := range 100_000 {
		text := next()
		x.Add(Case{ID: strconv.Itoa(i), Input: text, Value: []byte(`"a_label"`), Class: strconv.Itoa(i % 77)})
		if i%100 == 0 { // the case, with its first word changed
			queries = append(queries, "x"+text)
		}
	}
	used := heap() - before
	var asked, found int
	for b.Loop() {
		i := asked % len(queries)
		matches := x.Nearest(Query{Input: queries[i], Limit: 32})
		if slices.ContainsFunc(matches, func(m Match) bool { return m.ID == strconv.Itoa(100*i) }) {
			found++
		}
		asked++
	}
	b.ReportMetric(float64(used)/(1<<20), "MiB")
	b.ReportMetric(float64(found)/float64(asked), "found")
}
