package repair

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/internal/loss"
	"github.com/emend/emend/repair/rescue"
)

const (
	// patchFrom is the size of value, in bytes, from which [PatchAuto] patches.
	patchFrom = 1024

	maxPatchPaths = 8

	// blank stands for each value in the form that a patch request shows.
	blank = "<value>"

	notAPatch = "expected the corrected values by path, or the whole value"
)

// patchable reports whether the next repair should ask only for the wrong values.
func (t *Task) patchable(s *State) bool {
	c := s.Last
	switch {
	case c == nil || c.Attempt != len(s.History)-1 || len(c.Problems) > maxPatchPaths:
		return false
	case t.Patch == PatchNever || t.Feedback == FeedbackNone || t.Output.Schema() == nil:
		return false
	case t.Patch != PatchAlways && len(c.JSON) < patchFrom:
		return false
	case slices.ContainsFunc(s.History, func(a Attempt) bool { return a.Patch }):
		return false // a patch has failed
	}
	return !slices.ContainsFunc(c.Problems, func(p Problem) bool { return !p.isLocal() })
}

// isLocal reports whether a problem is the fault of the value at its path. A rule relates several values, and
// naming one of them would steer the model to bend that one.
func (p Problem) isLocal() bool {
	return p.Path != "" && (p.Check == CheckSchema || p.Check == CheckGrounded)
}

// paths returns the places of the candidate's problems, without those inside another.
func (c *Candidate) paths() []string {
	var paths []string
	for _, p := range c.Problems { // sorted, so parents come first
		holdsProblem := func(path string) bool { return jsontext.Pointer(path).Contains(jsontext.Pointer(p.Path)) }
		if !slices.ContainsFunc(paths, holdsProblem) {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

func (s *State) patchRequest() []Message {
	var form []string
	for _, path := range s.Last.paths() {
		form = append(form, string(*quote(path))+":"+blank)
	}
	e := exchange{string(s.Last.JSON), listProblems(s.Last.Problems)}
	return e.messages("Reply with only the corrected values, as JSON: {" + strings.Join(form, ",") + "}")
}

func quote(s string) *json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return new(json.RawMessage(quoted))
}

// readPatch applies a reply of values by path to base, and reads the whole again. A reply with no path among its
// keys is read as any other, and patched is then false.
func (t *Task) readPatch(in Input, base *Candidate, reply string) (r Reading, patched bool) {
	asked := base.paths()
	values := readMembers(reply)
	given := slices.DeleteFunc(slices.Clone(asked), func(path string) bool { return values[path] == nil })
	switch len(given) {
	case 0:
		r = t.read(reply)
	case len(values):
		r = t.applyPatch(base.JSON, given, values)
	default:
		return unreadable(notAPatch), false
	}
	for _, path := range asked {
		if value, _ := jsonvalue.At(r.Value.Data, path); hasBlank(value, in.Text) {
			return unreadable("expected a corrected value in place of each " + blank), false
		}
	}
	return r, len(given) > 0
}

// readMembers returns the members of the object in a reply, and none if there is no object.
func readMembers(reply string) map[string]json.RawMessage {
	res, err := rescue.JSON(reply, nil)
	if err != nil {
		return nil
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(res.JSON, &members) // it is an object
	return members
}

// hasBlank reports whether a value gives back the request's blank, or one like it, and not text of the document.
func hasBlank(value any, document string) bool {
	inside := func(member any) bool { return hasBlank(member, document) }
	switch v := value.(type) {
	case string:
		isBlank := loss.IsPlaceholder(v) || "<"+v+">" == blank
		return isBlank && !strings.Contains(document, v)
	case []any:
		return slices.ContainsFunc(v, inside)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), inside)
	}
	return false
}

// applyPatch sets the values at the paths. A null that is still refused means "remove this key".
func (t *Task) applyPatch(base json.RawMessage, paths []string, values map[string]json.RawMessage) Reading {
	data := parseValue(base).Data
	var patch jsonpatch.Patch
	for _, path := range paths {
		op := "add"
		if _, exists := jsonvalue.At(data, path); exists {
			op = "replace"
		}
		patch = append(patch, jsonpatch.Operation{"op": quote(op), "path": quote(path), "value": new(values[path])})
	}
	r := t.readPatched(base, patch)

	var removal jsonpatch.Patch
	for _, path := range paths {
		parent, _ := jsonvalue.At(data, string(jsontext.Pointer(path).Parent()))
		_, isKey := parent.(map[string]any)
		isRefused := slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Path == path })
		if isKey && isRefused && string(values[path]) == "null" {
			removal = append(removal, jsonpatch.Operation{"op": quote("remove"), "path": quote(path)})
		}
	}
	if len(removal) == 0 {
		return r
	}
	if without := t.readPatched(r.Value.JSON, removal); len(without.Problems) == 0 {
		return without
	}
	return r
}

func (t *Task) readPatched(value json.RawMessage, patch jsonpatch.Patch) Reading {
	patched, err := patch.ApplyWithOptions(value, &jsonpatch.ApplyOptions{})
	if err != nil {
		return unreadable(fmt.Sprintf("the corrected values do not apply: %v", err))
	}
	return t.read(string(patched))
}
