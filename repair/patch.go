package repair

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/rescue"
)

const (
	// PatchFrom is the size of value, in bytes, from which [PatchAuto] patches.
	PatchFrom = 1024

	maxPatchPaths = 8
)

// patchable reports whether the next repair should ask only for the wrong
// values. A rule relates several values, and naming one of them would steer the
// model to bend that one, so only problems of the schema and of grounding count
// as local.
func (t *Task) patchable(s *State) bool {
	c := s.Last
	switch {
	case c == nil || c.Attempt != len(s.History)-1 || len(c.Problems) > maxPatchPaths:
		return false
	case t.Patch == PatchNever || t.Feedback == FeedbackNone || t.Output.Schema() == nil:
		return false
	case t.Patch != PatchAlways && len(c.JSON) < PatchFrom:
		return false
	case slices.ContainsFunc(s.History, func(a Attempt) bool { return a.Patch }):
		return false // a patch has failed
	}
	return !slices.ContainsFunc(c.Problems, func(p Problem) bool {
		return p.Path == "" || p.Check != CheckSchema && p.Check != CheckGrounded
	})
}

// paths returns the places of the candidate's problems, without those inside another.
func (c *Candidate) paths() []string {
	var paths []string
	for _, p := range c.Problems { // sorted, so parents come first
		if !slices.ContainsFunc(paths, func(parent string) bool { return within(p.Path, parent) }) {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

func within(path, parent string) bool {
	return jsontext.Pointer(parent).Contains(jsontext.Pointer(path))
}

func (s *State) patchRequest() []Message {
	var form []string
	for _, path := range s.Last.paths() {
		key, _ := jsontext.AppendQuote(nil, path)
		form = append(form, string(key)+":<value>")
	}
	e := exchange{string(s.Last.JSON), listProblems(s.Last.Problems)}
	return e.messages("Reply with only the corrected values, as JSON: {" + strings.Join(form, ",") + "}")
}

// readPatch applies a reply of values by path to base, and reads the whole
// again. A complete value in place of the patch is read as any other reply.
func (t *Task) readPatch(base *Candidate, reply string) Reading {
	values, ok := patchValues(reply, base.paths())
	if !ok {
		r := t.read(reply)
		// Under a lenient schema a fragment would pass, and lose all other fields.
		if r.Value.JSON != nil && !base.isRewrittenBy(r.Value.Data) {
			return unreadable("expected the corrected values by path, or the whole value")
		}
		return r
	}
	r := t.applyPatch(base, values, nil)
	// A null that is still refused where a key may not be at all means "remove it".
	var remove []string
	for _, p := range r.Problems {
		if string(values[p.Path]) == "null" {
			remove = append(remove, p.Path)
		}
	}
	if len(remove) > 0 {
		if without := t.applyPatch(base, values, remove); len(without.Problems) == 0 {
			return without
		}
	}
	return r
}

// isRewrittenBy says whether value is the whole candidate again, and no part or patch of it.
func (c *Candidate) isRewrittenBy(value any) bool {
	paths := c.paths()
	object, _ := value.(map[string]any)
	if slices.ContainsFunc(paths, func(path string) bool { _, isKey := object[path]; return isKey }) {
		return false
	}
	_, data, _ := jsonvalue.Parse(string(c.JSON))
	return keepsKeys("", data, value, paths)
}

// keepsKeys says whether after has a place for each value of before that lies outside the
// paths. A list whose length has changed is left to [dropped].
func keepsKeys(path string, before, after any, paths []string) bool {
	if slices.Contains(paths, path) {
		return true
	}
	switch b := before.(type) {
	case map[string]any:
		a, _ := after.(map[string]any)
		for key, v := range b {
			child := jsonvalue.Child(path, key)
			if _, kept := a[key]; !kept && v != nil && !slices.Contains(paths, child) || !keepsKeys(child, v, a[key], paths) {
				return false
			}
		}
	case []any:
		a, isList := after.([]any)
		for i := 0; len(a) == len(b) && i < len(b); i++ {
			if !keepsKeys(path+"/"+strconv.Itoa(i), b[i], a[i], paths) {
				return false
			}
		}
		return isList
	}
	return true
}

// patchValues reads a reply as values by path, all of them among those asked for.
func patchValues(reply string, asked []string) (map[string]json.RawMessage, bool) {
	res, err := rescue.JSON(reply, nil)
	var values map[string]json.RawMessage
	if err != nil || json.Unmarshal(res.JSON, &values) != nil || len(values) == 0 {
		return nil, false
	}
	for path := range values {
		if !slices.Contains(asked, path) {
			return nil, false
		}
	}
	return values, true
}

func (t *Task) applyPatch(base *Candidate, values map[string]json.RawMessage, remove []string) Reading {
	_, data, _ := jsonvalue.Parse(string(base.JSON))
	var patch jsonpatch.Patch
	for _, path := range base.paths() {
		value, given := values[path]
		if !given {
			continue
		}
		op := `"add"`
		if _, exists := jsonvalue.At(data, path); exists {
			op = `"replace"`
			parent, _ := jsonvalue.At(data, string(jsontext.Pointer(path).Parent()))
			if _, inObject := parent.(map[string]any); inObject && slices.Contains(remove, path) {
				op = `"remove"`
			}
		}
		key, _ := jsontext.AppendQuote(nil, path)
		patch = append(patch, jsonpatch.Operation{"op": new(json.RawMessage(op)), "path": new(json.RawMessage(key)), "value": &value})
	}
	patched, err := patch.ApplyWithOptions(base.JSON, &jsonpatch.ApplyOptions{})
	if err != nil {
		return unreadable(fmt.Sprintf("the corrected values do not apply: %v", err))
	}
	return t.read(string(patched))
}
