package schema

import (
	"fmt"
	"strings"
	"testing"
)

// The patterns are those that Pydantic 2.12 and 2.13 write.
const (
	anyDecimal   = `"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"`
	fiveAndTwo   = `"^(?!^[-+.]*$)[+-]?0*(?:\\d{0,3}|(?=[\\d.]{1,6}0*$)\\d{0,3}\\.\\d{0,2}0*$)"`
	fiveDigits   = `"^(?!^[-+.]*$)[+-]?0*(?:\\d{0,5}|(?=[\\d.]{1,6}0*$)\\d*\\.\\d*0*$)"`
	twoPlaces    = `"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d{0,2}0*$"`
	decimalUnion = `{"anyOf":[{"minimum":0.0,"type":"number"},{"pattern":%s,"type":"string"},{"type":"null"}]}`
)

// expectAll checks values, separated by |, of which all must be valid or all invalid.
func expectAll(t *testing.T, schema, values string, valid bool) {
	t.Helper()
	s := compile(t, schema)
	for value := range strings.SplitSeq(values, "|") {
		if problems := s.Validate(parse(t, value)); (len(problems) == 0) != valid {
			t.Errorf("%s under %s: got %v, want valid = %t", value, schema, problems, valid)
		}
	}
}

func TestPydanticDecimal(t *testing.T) {
	tests := []struct{ name, schema, valid, invalid string }{
		{"bounds", fmt.Sprintf(decimalUnion, anyDecimal), `"0"|"+.5"|"7."|1.2345|null`, `"-5.00"|-5|"7 EUR"|""`},
		{
			"digits and places", fmt.Sprintf(decimalUnion, fiveAndTwo),
			`"999.99"|"1.500"|"00012.5"|999.99|1e2|0`, `"7 EUR"|"1,50"|"-5.00"|"1000"|1000|"0.001"|1.234|"NaN"|"1e999"`,
		},
		{"digits", fmt.Sprintf(decimalUnion, fiveDigits), `"12345"|1.2345|0.00001`, `"123456"|100000|0.000001`},
		{"places", fmt.Sprintf(decimalUnion, twoPlaces), `"1234567.25"|1.50`, `"1.255"|1.255`},
		{"the schema of its output", `{"type":"string","pattern":` + fiveAndTwo + `}`, `"-1.25"`, `"7 EUR"|"1234"`},
		{
			"a version without patterns", `{"title":"A","anyOf":[{"exclusiveMinimum":0,"type":"number"},{"type":"string"}]}`,
			`"0.01"|"1e3"|4`, `"0"|"-5.00"|"7 EUR"`,
		},
		{"a number or any text", `{"title":"A","anyOf":[{"type":"number"},{"type":"string"}]}`, `"7 EUR"`, `null`},
		{"not Pydantic's", `{"anyOf":[{"minimum":0,"type":"number"},{"type":"string"}]}`, `"n/a"`, `-1`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			expectAll(t, tt.schema, tt.valid, true)
			expectAll(t, tt.schema, tt.invalid, false)
		})
	}
}

func TestDecimalProblemsNameTheLimit(t *testing.T) {
	s := compile(t, fmt.Sprintf(decimalUnion, fiveAndTwo))
	for value, want := range map[string]string{
		`"-5"`: "at least 0", `1.234`: "at most 2 decimal places", `"1000"`: "at most 3 digits before", `"7 EUR"`: "a decimal number",
	} {
		if got := s.Validate(parse(t, value)); len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("%s: got %v, want %q", value, got, want)
		}
	}
}

const namesDraft = `"$schema":"https://json-schema.org/draft/2020-12/schema",`

func TestFormatsOfASchemaThatNamesNoDraft(t *testing.T) {
	tests := []struct{ format, standard, wider, invalid string }{
		{
			"date-time", `"2025-07-01T08:15:00Z"|"2025-07-01T08:15:00.5+02:00"`, `"2025-07-01T08:15:00"|"2025-07-01T08:15"`,
			`"2025-02-30T08:15:00"|"2025-07-01"|"2025-07-01T24:00:00"|"2025-07-01T08:15:00+25:00"`,
		},
		{"time", `"08:15:00Z"`, `"08:15:00"|"08:15"`, `"8:15"|"08:61:00"`},
		{"duration", `"P1DT2H"`, `"PT2H5S"|"P2Y10D"|"PT0.5S"|"-P1D"`, `"P"|"PT"|"P1H"|"2 days"`},
		{"uri", `"https://example.com/a"`, `"https://example.com/Málaga"`, `"example.com"|"https://example.com/a b"`},
	}
	for _, tt := range tests {
		keyword := `"format":"` + tt.format + `"}`
		expectAll(t, "{"+keyword, tt.standard+"|"+tt.wider, true)
		expectAll(t, "{"+keyword, tt.invalid, false)
		expectAll(t, "{"+namesDraft+keyword, tt.standard, true)
		expectAll(t, "{"+namesDraft+keyword, tt.wider+"|"+tt.invalid, false)
	}
}

func TestPatternMayMakeTheZoneOptional(t *testing.T) {
	expectAll(t, `{`+namesDraft+`"format":"date-time","pattern":"^[-\\d]+T[:\\d]+Z?$"}`, `"2025-07-01T08:15:00"`, true)
	expectAll(t, `{`+namesDraft+`"format":"date-time","pattern":"^20"}`, `"2025-07-01T08:15:00"`, false)
}

func TestProblemsInviteNoZone(t *testing.T) {
	for _, schema := range []string{
		`{"format":"time"}`, `{"format":"date-time"}`, `{` + namesDraft + `"format":"time"}`, `{` + namesDraft + `"format":"date-time"}`,
	} {
		message := compile(t, schema).Validate("noon")[0].Message
		if strings.ContainsAny(message, "Z+") || !strings.Contains(message, "the input states") {
			t.Errorf("%s: %s", schema, message)
		}
	}
}

func TestEnumMayRepeatAChoice(t *testing.T) {
	const schema = `{"$schema":"http://json-schema.org/draft-04/schema#","enum":["a",1,"a",1.0]}`
	expectAll(t, schema, `"a"|1`, true)
	expectAll(t, schema, `"b"|null`, false)
}
