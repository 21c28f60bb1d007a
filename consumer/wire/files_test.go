package wire_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
)

func TestFilesInAJob(t *testing.T) {
	const file = `{"name":"a.pdf","data":"JVBERg=="}`
	tests := []struct{ name, message, refusal string }{
		{"in place of the input", `{"files":[` + file + `]}`, ""},
		{"beside the input", `{"input":"See the file.","files":[` + file + `]}`, ""},
		{"beside an empty input", `{"input":"","files":[` + file + `]}`, ""},
		{"none", `{"files":[]}`, "no input"},
		{"no name", `{"files":[{"data":"JVBERg=="}]}`, "files.0.name"},
		{"not base64", `{"files":[` + file + `,{"name":"b","data":"%PDF"}]}`, "files.1.data: want the file's bytes"},
		{"not a list", `{"files":` + file + `}`, "files: want a list"},
		{"a misspelt key", `{"files":[{"name":"b","content":""}]}`, `unknown key "files.0.content"`},
		{"too many", `{"files":[` + strings.Repeat(file+",", wire.MaxFiles) + file + `]}`, "101 files"},
		{"beside a ref", `{"ref":{"object":"o","bytes":1},"files":[` + file + `]}`, "not both"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			job, err := wire.DecodeJob([]byte(tt.message))
			if tt.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), tt.refusal) {
					t.Fatalf("got %v, want an error with %q", err, tt.refusal)
				}
				return
			}
			if err != nil || string(job.Files[0].Data) != "%PDF" {
				t.Fatalf("got %+v, %v", job, err)
			}
			if again, _ := wire.Encode(job); !bytes.Contains(again, []byte(file)) {
				t.Errorf("written as %s", again)
			}
		})
	}
}

func TestFilesArePartOfTheFingerprint(t *testing.T) {
	file := func(name, data string) wire.File { return wire.File{Name: name, Data: []byte(data)} }
	seen := map[string]bool{}
	for _, files := range [][]wire.File{
		nil, {file("a", "")}, {file("a", "b")}, {file("ab", "")}, {file("c", "b")},
		{file("a", "b"), file("c", "b")}, {file("c", "b"), file("a", "b")},
	} {
		job := wire.Job{Input: wire.Text("text"), Files: files}
		if seen[job.Fingerprint()] {
			t.Errorf("%v has the fingerprint of other files", files)
		}
		seen[job.Fingerprint()] = true
	}
	if empty := (wire.Job{Input: wire.Text("text"), Files: []wire.File{}}); !seen[empty.Fingerprint()] {
		t.Error("an empty list changes the fingerprint")
	}
}
