// Package format judges strings by the names of JSON Schema's format keyword.
//
// It builds on the checks of package jsonschema, and adds to those that let
// wrong values through, such as a URI with spaces or the time "+1:00:00Z".
package format

import (
	"regexp"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/repair/check/internal/ecma"
)

// A Format is a kind of string.
type Format struct {
	// Form shows the format in a problem, if its name is not enough. It is never
	// a valid string, since a model that copied one would pass with a wrong value.
	Form string

	// Note follows the form, and begins with its own punctuation.
	Note string

	Valid func(string) bool
}

func plain(valid func(string) bool) Format { return Format{Valid: valid} }

func written(form string, valid func(string) bool) Format { return Format{Form: form, Valid: valid} }

// zoned is a format that needs a time zone. Its form has none, as a model would copy it.
func zoned(form string, valid func(string) bool) Format {
	const note = " and then the offset that the input states; never add one that it does not state"
	return Format{Form: form, Note: note, Valid: valid}
}

const (
	clock        = `\d\d:\d\d:\d\d(\.\d+)?([zZ]|[+-]\d\d:\d\d)`
	durationTime = `T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`
	duration     = `P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(` + durationTime + `)?|` + durationTime + `|\d+W)`
	escaped      = `%[[:xdigit:]]{2}`
	variable     = `(\w|` + escaped + `)(\.?(\w|` + escaped + `))*(:[1-9]\d{0,3}|\*)?`
	expansion    = `\{[+#./;?&]?` + variable + `(,` + variable + `)*\}`
	template     = `([^\x00-\x20\x7f"%<>\\^\x60{|}]|` + escaped + `|` + expansion + `)*`
	base64       = `([a-zA-Z\d+/]{4})*([a-zA-Z\d+/]{2}==|[a-zA-Z\d+/]{3}=)?`
	beyondASCII  = `\x{a0}-\x{10fffd}`
)

// Known holds the formats that are checked, by name. It must not be changed.
var Known = map[string]Format{
	"date":                  written("YYYY-MM-DD", Lenient("date")),
	"time":                  zoned("hh:mm:ss", all(shape(clock), Lenient("time"))),
	"date-time":             zoned("YYYY-MM-DDThh:mm:ss", all(shape(`.{11}`+clock), Lenient("date-time"))),
	"duration":              written("PnDTnHnM", shape(duration)),
	"email":                 plain(isEmail),
	"idn-email":             plain(isInternationalEmail),
	"hostname":              plain(isHostname),
	"idn-hostname":          plain(isInternationalHostname),
	"ipv4":                  plain(isIPv4),
	"ipv6":                  plain(Lenient("ipv6")),
	"uri":                   written("<scheme>://<host>/<path>", all(reference(""), Lenient("uri"))),
	"iri":                   written("<scheme>://<host>/<path>", all(reference(beyondASCII), Lenient("iri"))),
	"uri-reference":         plain(all(reference(""), Lenient("uri-reference"))),
	"iri-reference":         plain(all(reference(beyondASCII), Lenient("iri-reference"))),
	"uri-template":          plain(shape(template)),
	"json-pointer":          plain(Lenient("json-pointer")),
	"relative-json-pointer": plain(Lenient("relative-json-pointer")),
	"regex":                 plain(ecma.Valid),
	"uuid":                  plain(Lenient("uuid")),

	// The names of Pydantic, Zod and OpenAPI.
	"uuid1": uuid("1"), "uuid3": uuid("3"), "uuid4": uuid("4"), "uuid5": uuid("5"),
	"uuid6": uuid("6"), "uuid7": uuid("7"), "uuid8": uuid("8"),
	"base64":          plain(shape(base64)),
	"byte":            plain(shape(base64)),
	"base64url":       plain(shape(`([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?`)),
	"jwt":             plain(shape(`[\w-]+\.[\w-]+\.[\w-]*`)),
	"name-email":      plain(isNamedEmail),
	"ipvanyaddress":   plain(func(s string) bool { return isIPv4(s) || Lenient("ipv6")(s) }),
	"ipv4interface":   written("<address>/<bits>", all(isIPInterface, withoutColon)),
	"ipv6interface":   written("<address>/<bits>", all(isIPInterface, withColon)),
	"ipvanyinterface": written("<address>/<bits>", isIPInterface),
	"ipv4network":     written("<address>/<bits>", all(isIPNetwork, withoutColon)),
	"ipv6network":     written("<address>/<bits>", all(isIPNetwork, withColon)),
	"ipvanynetwork":   written("<address>/<bits>", isIPNetwork),
}

// Lenient returns package jsonschema's own check of a standard format.
func Lenient(name string) func(string) bool {
	valid := jsonschema.Formats[name]
	return func(s string) bool { return valid(s) }
}

func all(first, second func(string) bool) func(string) bool {
	return func(s string) bool { return first(s) && second(s) }
}

// shape compiles on first use, since a program uses few of the formats.
func shape(expr string) func(string) bool {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expr + `)$`) })
	return func(s string) bool { return re().MatchString(s) }
}

func uuid(version string) Format {
	return plain(all(Lenient("uuid"), shape(`.{14}`+version+`.*`)))
}
