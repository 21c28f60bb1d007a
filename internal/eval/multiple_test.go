package eval

import "testing"

func TestSeveralLabelsAreScoredAsASet(t *testing.T) {
	for _, tt := range []struct {
		truth, value string
		right        bool
	}{
		{`["b","a"]`, `["a","b"]`, true}, {`"[\"b\",\"a\"]"`, `["a","b"]`, true}, {`"b, a"`, `["a","b"]`, true},
		{`"a"`, `["a"]`, true}, {`"c, d"`, `["c, d"]`, true}, {`[]`, `[]`, true}, {`""`, `[]`, true},
		{`"a"`, `["a","b"]`, false}, {`"a; b"`, `["b"]`, false}, {`""`, `["a"]`, false},
	} {
		s, err := scorerFor(t, `labels: [a, b, "c, d"], multiple: true`, Options{}, tt.truth)
		if err != nil {
			t.Fatalf("%s: %v", tt.truth, err)
		}
		if score := scoreOf(t, s, tt.value); (len(score.Misses) == 0) != tt.right {
			t.Errorf("%s against %s: %+v", tt.value, tt.truth, score)
		}
	}
}
