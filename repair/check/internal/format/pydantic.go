package format

import "strings"

const (
	localClock = `([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?`
	zone       = `[zZ]|[+-]([01]\d|2[0-3]):[0-5]\d`

	// isoDuration may leave out any unit, which the duration of RFC 3339 may not.
	isoDuration = `-?P(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?`

	zoneIfStated = ", with an offset only if the input states one"
)

// LocalFormat is the format of a time whose zone and seconds are optional.
type LocalFormat struct {
	Format

	// Example is a valid string without a zone. It is for testing a pattern, and never for a problem.
	Example string
}

// Local holds the local form of each format that has one.
var Local = map[string]LocalFormat{
	"time": {
		Format:  Format{Form: Known["time"].Form, Note: zoneIfStated, Valid: isLocalTime},
		Example: "14:30:00",
	},
	"date-time": {
		Format:  Format{Form: Known["date-time"].Form, Note: zoneIfStated, Valid: isLocalDateTime},
		Example: "2024-01-31T14:30:00",
	},
}

// Pydantic holds the formats that Pydantic reads more widely than JSON Schema does.
var Pydantic = map[string]Format{
	"time":      Local["time"].Format,
	"date-time": Local["date-time"].Format,
	"duration":  {Form: Known["duration"].Form, Valid: all(shape(isoDuration), endsWithUnit)},
	"uri":       Known["iri"],
}

var hasLocalClock = shape(localClock + `(` + zone + `)?`)

func isLocalTime(s string) bool { return hasLocalClock(s) || Known["time"].Valid(s) }

func isLocalDateTime(s string) bool {
	date, clock, _ := strings.Cut(strings.ToUpper(s), "T")
	return Known["date"].Valid(date) && isLocalTime(clock)
}

func endsWithUnit(s string) bool { return !strings.HasSuffix(s, "P") && !strings.HasSuffix(s, "T") }
