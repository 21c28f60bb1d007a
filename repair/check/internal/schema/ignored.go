package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/spelling"
	"github.com/emend/emend/repair/check/internal/format"
)

// annotations are keywords that nobody expects to constrain a value: the
// standard ones, then those of OpenAPI, editors and code generators.
var annotations = strings.Fields(`$schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $comment
	title description default examples deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema
	example discriminator xml externalDocs markdownDescription enumDescriptions markdownEnumDescriptions enumNames
	deprecationMessage defaultSnippets errorMessage propertyOrder propertyOrdering javaType links self version name
	comment readonly author copyright`)

// annotationFormats say how a program stores a value, or accept any string.
var annotationFormats = strings.Fields(`int32 int64 uint uint8 uint16 uint32 uint64 int8 int16 float double decimal
	int-or-string multi-host-uri binary password path file-path directory-path`)

// cures are for keywords of other schema languages, and common slips.
var cures = map[string]string{
	"nullable": `JSON Schema has no such keyword; add "null" to the type, as in "type": ["string", "null"]`,
	"optional": `a key is optional unless its object lists it in "required"`,
	"min":      `use "minimum", "minLength" or "minItems"`,
	"max":      `use "maximum", "maxLength" or "maxItems"`,
	"ge":       `use "minimum" on a number, or a rule`,
	"le":       `use "maximum" on a number, or a rule`,
	"gt":       `use "exclusiveMinimum" on a number, or a rule`,
	"lt":       `use "exclusiveMaximum" on a number, or a rule`,
	"regex":    `use "pattern"`,
	"choices":  `use "enum"`,
	"unique":   `use "uniqueItems"`,
	"schema":   `give the schema itself, without a wrapper`,
}

// companions lists keywords that work only beside one of some others.
var companions = map[string][]string{
	"if": {"then", "else"}, "then": {"if"}, "else": {"if"}, "minContains": {"contains"}, "maxContains": {"contains"},
}

func (d *document) ignored() []string {
	var notes []string
	for _, p := range d.parts {
		for _, name := range slices.Sorted(maps.Keys(p.keywords)) {
			if len(notes) == maxProblems {
				return notes
			}
			if why := d.whyIgnored(p, name); why != "" {
				note := fmt.Sprintf("%s at %s is ignored: %s", jsonvalue.Brief(name), place(p.pointer), why)
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// whyIgnored returns nothing for a keyword that works or is harmless.
func (d *document) whyIgnored(p part, name string) string {
	k, known := keywords[name]
	_, isTuple := p.keywords["items"].([]any)
	switch types := p.kinds(); {
	case !known:
		return d.whyUnknown(p, name)
	case name == "$ref" || name == "$defs" || name == "definitions":
	case k.since > d.declared.version:
		return `the draft that "$schema" names does not have it; name a later one, or remove "$schema"`
	case p.has("$ref") && d.declared.version < 2019:
		return `up to draft 7, keywords beside "$ref" have no effect; move the "$ref" into an "allOf"`
	case k.about != 0 && types != 0 && k.about&types == 0:
		return fmt.Sprintf("it applies to %s, and the type here is %s", k.about&^kindInteger, types)
	case companions[name] != nil && !slices.ContainsFunc(companions[name], p.has):
		return fmt.Sprintf("it needs %q beside it", companions[name][0])
	case name == "additionalItems" && !isTuple && p.keywords[name] != true && !p.has("items"):
		return `it needs a list under "items" beside it; after "prefixItems", use "items"`
	case name == "format":
		return whyFormatIgnored(p)
	}
	return ""
}

func (p part) kinds() kinds {
	names, isList := p.keywords["type"].([]any)
	if !isList {
		names = []any{p.keywords["type"]}
	}
	return kindsNamed(names)
}

func (d *document) whyUnknown(p part, name string) string {
	value := p.keywords[name]
	_, isObject := value.(map[string]any)
	switch {
	case slices.Contains(annotations, name) && (name == "contentSchema" || !looksLikeProperty(value)):
		return ""
	case strings.HasPrefix(strings.ToLower(name), "x-"), strings.HasPrefix(name, "_"):
		return ""
	case name == "nullable" && (value == false || p.kinds()&kindNull != 0):
		return ""
	case isObject && d.holdsParts(jsonvalue.Child(p.pointer, name)):
		return ""
	case cures[name] != "":
		return cures[name]
	}
	known := slices.Concat(slices.Sorted(maps.Keys(keywords)), annotations)
	if meant := spelling.Nearest(name, known); meant != "" && meant != name {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if looksLikeProperty(value) {
		return `it is no keyword; if it is a key of the value, move it into "properties"`
	}
	return `it is no keyword; remove it, or mark it as a note with the prefix "x-"`
}

func looksLikeProperty(value any) bool {
	object, _ := value.(map[string]any)
	return len(object) <= 3 && part{keywords: object}.kinds() != 0
}

// holdsParts reports whether a reference leads to pointer or below it.
func (d *document) holdsParts(pointer string) bool {
	_, found := d.search(pointer)
	i, _ := d.search(pointer + "/")
	return found || i < len(d.parts) && strings.HasPrefix(d.parts[i].pointer, pointer+"/")
}

func whyFormatIgnored(p part) string {
	name, _ := p.keywords["format"].(string)
	if _, ok := format.Known[name]; ok {
		if types := p.kinds(); types != 0 && types&kindString == 0 {
			return fmt.Sprintf("it applies to a string, and the type here is %s", types)
		}
		return ""
	}
	// Zod gives its own formats a pattern, or several under allOf.
	if slices.Contains(annotationFormats, name) || p.has("pattern") || p.has("allOf") {
		return ""
	}
	why := "the format " + jsonvalue.Brief(name) + " is not checked; "
	if meant := spelling.Nearest(name, slices.Sorted(maps.Keys(format.Known))); meant != "" {
		return why + fmt.Sprintf("did you mean %q?", meant)
	}
	return why + `add a "pattern"`
}
