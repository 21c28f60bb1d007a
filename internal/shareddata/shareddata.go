// Package shareddata finds the optional folder of third-party test data.
//
// The data is not part of the repository. It is looked for in the folder that
// EMEND_TEST_DATA names, or else in "shared" beside the checkout.
package shareddata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the path of name, such as "data/receipts.jsonl", and skips the test if it is absent.
func Path(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	root := cmp.Or(os.Getenv("EMEND_TEST_DATA"), filepath.Join(filepath.Dir(here), "..", "..", "..", "shared"))
	path := filepath.Join(root, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("no test data: %v", err)
	}
	return path
}

// Rows decodes the JSON Lines file at [Path].
func Rows[T any](t testing.TB, name string) []T {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	var rows []T
	for dec := json.NewDecoder(bytes.NewReader(data)); dec.More(); {
		var row T
		if err := dec.Decode(&row); err != nil {
			t.Fatalf("%s: row %d: %v", name, len(rows)+1, err)
		}
		rows = append(rows, row)
	}
	return rows
}
