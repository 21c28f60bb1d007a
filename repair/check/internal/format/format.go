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
	// Example is a valid string, to show in a problem.
	Example string
	Valid   func(string) bool
}

const (
	clock        = `\d\d:\d\d:\d\d(\.\d+)?([zZ]|[+-]\d\d:\d\d)`
	durationTime = `T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`
	duration     = `P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(` + durationTime + `)?|` + durationTime + `|\d+W)`
	escaped      = `%[[:xdigit:]]{2}`
	variable     = `(\w|` + escaped + `)(\.?(\w|` + escaped + `))*(:[1-9]\d{0,3}|\*)?`
	template     = `([^\x00-\x20\x7f"%<>\\^\x60{|}]|` + escaped + `|\{[+#./;?&]?` + variable + `(,` + variable + `)*\})*`
	base64       = `([a-zA-Z\d+/]{4})*([a-zA-Z\d+/]{2}==|[a-zA-Z\d+/]{3}=)?`
	beyondASCII  = `\x{a0}-\x{10fffd}`

	exampleUUID = "123e4567-e89b-42d3-a456-426614174000"
)

// Known holds the formats that are checked, by name. It must not be changed.
var Known = map[string]Format{
	"date":                  {"2024-01-31", Lenient("date")},
	"time":                  {"14:30:00Z", all(shape(clock), Lenient("time"))},
	"date-time":             {"2024-01-31T14:30:00Z", all(shape(`.{11}`+clock), Lenient("date-time"))},
	"duration":              {"P1DT2H30M", shape(duration)},
	"email":                 {"name@example.com", isEmail},
	"idn-email":             {"name@example.com", isInternationalEmail},
	"hostname":              {"example.com", isHostname},
	"idn-hostname":          {"example.com", isInternationalHostname},
	"ipv4":                  {"192.0.2.1", isIPv4},
	"ipv6":                  {"2001:db8::1", Lenient("ipv6")},
	"uri":                   {"https://example.com/page", all(reference(""), Lenient("uri"))},
	"iri":                   {"https://example.com/page", all(reference(beyondASCII), Lenient("iri"))},
	"uri-reference":         {"/page", all(reference(""), Lenient("uri-reference"))},
	"iri-reference":         {"/page", all(reference(beyondASCII), Lenient("iri-reference"))},
	"uri-template":          {"/users/{id}", shape(template)},
	"json-pointer":          {"/items/0", Lenient("json-pointer")},
	"relative-json-pointer": {"1/name", Lenient("relative-json-pointer")},
	"regex":                 {"^[a-z]+$", ecma.Valid},
	"uuid":                  {exampleUUID, Lenient("uuid")},

	// The names of Pydantic, Zod and OpenAPI.
	"uuid1": uuid("1"), "uuid3": uuid("3"), "uuid4": uuid("4"), "uuid5": uuid("5"),
	"uuid6": uuid("6"), "uuid7": uuid("7"), "uuid8": uuid("8"),
	"base64":          {"aGVsbG8=", shape(base64)},
	"byte":            {"aGVsbG8=", shape(base64)},
	"base64url":       {"aGVsbG8", shape(`([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?`)},
	"jwt":             {"header.payload.signature", shape(`[\w-]+\.[\w-]+\.[\w-]*`)},
	"name-email":      {"Name <name@example.com>", isNamedEmail},
	"ipvanyaddress":   {"192.0.2.1", func(s string) bool { return isIPv4(s) || Lenient("ipv6")(s) }},
	"ipv4interface":   {"192.0.2.1/24", all(isIPInterface, withoutColon)},
	"ipv6interface":   {"2001:db8::1/32", all(isIPInterface, withColon)},
	"ipvanyinterface": {"192.0.2.1/24", isIPInterface},
	"ipv4network":     {"192.0.2.0/24", all(isIPNetwork, withoutColon)},
	"ipv6network":     {"2001:db8::/32", all(isIPNetwork, withColon)},
	"ipvanynetwork":   {"192.0.2.0/24", isIPNetwork},
}

// LocalTime is a time of day without a zone. Its seconds are optional.
var LocalTime = Format{"14:30:00", shape(`([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?`)}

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
	return Format{exampleUUID[:14] + version + exampleUUID[15:], all(Lenient("uuid"), shape(`.{14}`+version+`.*`))}
}
