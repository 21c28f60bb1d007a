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
	// Example shows the format in a problem.
	Example string

	// Note follows the example, and begins with its own punctuation.
	Note string

	Valid func(string) bool
}

func plain(example string, valid func(string) bool) Format {
	return Format{Example: example, Valid: valid}
}

// zoned is a format that needs a time zone. Its example has none, as a model would copy it.
func zoned(example string, valid func(string) bool) Format {
	const note = " and then the offset that the input states; never add one that it does not state"
	return Format{Example: example, Note: note, Valid: valid}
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

	exampleUUID = "123e4567-e89b-42d3-a456-426614174000"
)

// Known holds the formats that are checked, by name. It must not be changed.
var Known = map[string]Format{
	"date":                  plain("2024-01-31", Lenient("date")),
	"time":                  zoned("14:30:00", all(shape(clock), Lenient("time"))),
	"date-time":             zoned("2024-01-31T14:30:00", all(shape(`.{11}`+clock), Lenient("date-time"))),
	"duration":              plain("P1DT2H30M", shape(duration)),
	"email":                 plain("name@example.com", isEmail),
	"idn-email":             plain("name@example.com", isInternationalEmail),
	"hostname":              plain("example.com", isHostname),
	"idn-hostname":          plain("example.com", isInternationalHostname),
	"ipv4":                  plain("192.0.2.1", isIPv4),
	"ipv6":                  plain("2001:db8::1", Lenient("ipv6")),
	"uri":                   plain("https://example.com/page", all(reference(""), Lenient("uri"))),
	"iri":                   plain("https://example.com/page", all(reference(beyondASCII), Lenient("iri"))),
	"uri-reference":         plain("/page", all(reference(""), Lenient("uri-reference"))),
	"iri-reference":         plain("/page", all(reference(beyondASCII), Lenient("iri-reference"))),
	"uri-template":          plain("/users/{id}", shape(template)),
	"json-pointer":          plain("/items/0", Lenient("json-pointer")),
	"relative-json-pointer": plain("1/name", Lenient("relative-json-pointer")),
	"regex":                 plain("^[a-z]+$", ecma.Valid),
	"uuid":                  plain(exampleUUID, Lenient("uuid")),

	// The names of Pydantic, Zod and OpenAPI.
	"uuid1": uuid("1"), "uuid3": uuid("3"), "uuid4": uuid("4"), "uuid5": uuid("5"),
	"uuid6": uuid("6"), "uuid7": uuid("7"), "uuid8": uuid("8"),
	"base64":          plain("aGVsbG8=", shape(base64)),
	"byte":            plain("aGVsbG8=", shape(base64)),
	"base64url":       plain("aGVsbG8", shape(`([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?`)),
	"jwt":             plain("header.payload.signature", shape(`[\w-]+\.[\w-]+\.[\w-]*`)),
	"name-email":      plain("Name <name@example.com>", isNamedEmail),
	"ipvanyaddress":   plain("192.0.2.1", func(s string) bool { return isIPv4(s) || Lenient("ipv6")(s) }),
	"ipv4interface":   plain("192.0.2.1/24", all(isIPInterface, withoutColon)),
	"ipv6interface":   plain("2001:db8::1/32", all(isIPInterface, withColon)),
	"ipvanyinterface": plain("192.0.2.1/24", isIPInterface),
	"ipv4network":     plain("192.0.2.0/24", all(isIPNetwork, withoutColon)),
	"ipv6network":     plain("2001:db8::/32", all(isIPNetwork, withColon)),
	"ipvanynetwork":   plain("192.0.2.0/24", isIPNetwork),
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
	return plain(exampleUUID[:14]+version+exampleUUID[15:], all(Lenient("uuid"), shape(`.{14}`+version+`.*`)))
}
