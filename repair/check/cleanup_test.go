package check_test

import (
	"slices"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func TestClean(t *testing.T) {
	schema, err := check.CompileSchema([]byte(`{"properties":{"s":{"minLength":1,"maxLength":2},"p":{"exclusiveMinimum":0,"multipleOf":0.01}}}`))
	if err != nil {
		t.Fatal(err)
	}
	out := check.Clean(check.JSON(schema), check.Cleanup{Trim: true, Round: new(2)}, check.Cleanup{At: groundedPaths(t, "/d")[0], Round: new(1)})
	tests := []struct {
		name, reply, want string
		valid             bool
	}{
		{"changes only what needs it", `{"z ":1.50,"a":[2.675,-2.675,-0.001,1e-1," x\n"],"v":"1.234"}`, `{"z ":1.50,"a":[2.68,-2.68,0.00,1e-1,"x"],"v":"1.234"}`, true},
		{"rounds a decimal string that is named", `{"d":"1.25"}`, `{"d":"1.3"}`, true},
		{"passes what cleaning makes valid", `{"s":" ab ","p":1.004}`, `{"s":"ab","p":1.00}`, true},
		{"refuses what trimming makes invalid", `{"s":" "}`, `{"s":""}`, false},
		{"refuses what rounding makes invalid", `{"p":0.001}`, `{"p":0.00}`, false},
		{"leaves an unreadable reply alone", `{"s":`, ``, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if r := out.Read(tt.reply, false); string(r.Value.JSON) != tt.want || (len(r.Problems) == 0) != tt.valid {
				t.Errorf("got %s with %v, want %s", r.Value.JSON, r.Problems, tt.want)
			}
		})
	}
	want := []repair.Fix{{Kind: "fence"}, {Kind: "trim", Path: "/s", Declared: true}}
	if got := out.Read("```json\n{\"s\":\"a \"}\n```", true).Fixes; !slices.Equal(got, want) {
		t.Errorf("fixes are %v, want %v", got, want)
	}
}
