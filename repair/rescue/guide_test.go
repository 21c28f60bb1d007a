package rescue_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWrappers(t *testing.T) {
	about(emma,
		`{"Book": @}`, `{"data": {"book": @}}`, `{"books": [@]}`, `[{"result": @}]`, `{"properties": @}`, "Here: [@]",
		`{"title": "Book", "type": "object", "properties": @}`, `{"$schema": "x", "properties": @}`,
		`{"json": "{\"name\": \"Emma\"}"}`, `"\"{\\\"name\\\": \\\"Emma\\\"}\""`, `'@'`, "´´´json\n\"{\\\"name\\\": \\\"Emma\\\"}\"\n´´´",
		`"´´´json\n{\"name\": \"Emma\"}\n´´´"`, `["{\"name\": \"Emma\"}"]`,
		`{\"name\": \"Emma\"}`, `{"properties": @, "required": ["name"]}`, `{"Name": @}`, `{"NAME": "Emma", "Page Count": null}`,
	).run(t, book)
	about(refused,
		book, "´´´\n"+book+"\n´´´", "["+book+"]", `{"schema": `+book+`}`, `{"properties": {"name": {"type": "string"}}}`,
		`{"type": "object", "properties": {"name": {"type": "string", "value": "Emma"}}}`, `{"name": {"type": "string"}}`,
		`{"title": "Persuasion", "properties": @}`, `{"properties": @, "page_count": 3}`, `{"properties": @, "properties": @}`,
		`{"title": "Book", "type": "object"}`, `{"type": "object", "properties": {}}`,
		`{"status": "ok", "result": @}`, `{"a": @, "b": @}`, `{"books": [@, @]}`, `{"example": @}`, `{"error": "no text"}`, `[]`, `[{}, {}]`,
		`{"name": "Emma", "Name": "Sanditon"}`, `{"name": null, "name": "Emma"}`, `{"pageCount": 1, "PageCount": 2}`, `{"Name": 5}`,
	).run(t, book)
	cases{`{"a":[]}`: `{"a":[]}`, `{"a":{}}`: `{"a":{}}`}.run(t, `{"properties":{"b":{}}}`)
	cases{`{}`: `{}`, `{"isbn":"1"}`: refused, `{"name":"a","_name":"b"}`: `{"name":"a","_name":"b"}`}.run(t, book)
}

func TestAWrapperWithAMeaningIsKept(t *testing.T) {
	about(refused, `{"sequel": @}`, `{"Beispiel": @}`, `{"not_this_book": @}`, `{"草稿": @}`, `{"Fehler": "unlesbar"}`).run(t, book)
	all(refused, `{"does_not_contain": ["milk"]}`, `{"ohne": ["milk"]}`, `{"removed_items": ["milk"]}`).
		run(t, `{"type":"array","items":{"type":"string"}}`)
	cases{`{"allergens": ["milk"]}`: `["milk"]`}.run(t, `{"title":"Allergens","type":"array"}`)
}

func TestToolCallsWrittenAsText(t *testing.T) {
	const call = `{"name": "save", "arguments": {"pages": 3}}`
	all(`{"pages":3}`, call, `<|python_tag|>{"name": "save", "parameters": {"pages": 3}}<|eom_id|>`,
		`{"name": "save", "arguments": "{\"pages\": 3}"}`,
	).run(t, `{"type":"object","properties":{"pages":{"type":"integer"}}}`)
	// The name could be the tool's or the book's.
	all(refused, `{"name": "save", "arguments": {"page_count": 3}}`).run(t, book)
}

func TestCaseIsKeptWhereItHasAMeaning(t *testing.T) {
	all(refused, `"MW"`, `"mw"`, `"Mg"`, `"MG"`, `"Mb"`, `"mhz"`, `"MPa"`, `"PF"`, `"MW/cm2"`, `"M"`, `"mbps"`).
		run(t, `{"enum":["mW","mg","MB","MHz","mPa","pF","mW/cm2","m","MBps"]}`)
	cases{`"No"`: `"no"`, `"usd"`: `"USD"`, `"KG"`: `"kg"`, `"Max"`: `"max"`, "\"Cafe\u0301\"": `"café"`}.
		run(t, `{"enum":["no","USD","kg","max","café"]}`)
	all(refused, `{"power_MW": 3}`).run(t, `{"type":"object","properties":{"power_mW":{"type":"number"}}}`)
}

func TestSchemasThatLookLikeTheirValues(t *testing.T) {
	const feature = `{"type":"object","properties":{"type":{"type":"string"},"properties":{"type":"object"}}}`
	cases{
		`{"type":"Feature","properties":{"type":"road"}}`: `{"type":"Feature","properties":{"type":"road"}}`,
		`{"properties":{"type":"road"}}`:                  `{"properties":{"type":"road"}}`,
		feature:                                           refused,
	}.run(t, feature)
	const counts = `{"type":"object","additionalProperties":{"type":"integer"}}`
	cases{`{"A":"1","a":2.0}`: `{"A":1,"a":2}`, `{"counts":{"a":1}}`: refused, `{"a":null}`: refused}.run(t, counts)
	cases{`{"type":"object"}`: refused, `{"a":{"b":"1"}}`: `{"a":{"b":"1"}}`}.run(t, `{"type":"object"}`)
	cases{`{"ID":1,"id":"2"}`: `{"ID":1,"id":2}`, `{"Id":1}`: `{"Id":1}`}.run(t, `{"properties":{"id":{"type":"integer"},"ID":{}}}`)
}

func TestConversions(t *testing.T) {
	for schema, values := range map[string]cases{
		`{"type":"integer"}`: {
			`" -42 "`: `-42`, `"3.0"`: `3`, `1.2e3`: `1200`, `9007199254740993.0`: `9007199254740993`, `3.5`: refused, `"3.5"`: refused,
			`"2.000"`: refused, `"007"`: refused, `"+5"`: refused, `""`: refused, `"1 000"`: refused, `true`: refused, `null`: refused, `[3]`: refused,
		},
		`{"type":"number"}`:  {`"19.90"`: `19.90`, `3.0`: `3.0`, `"$5"`: refused, `"NaN"`: refused, `"1e9999"`: refused, `"1,5"`: refused, `"1.250"`: refused, `"0.125"`: `0.125`},
		`{"type":"boolean"}`: {`"False"`: `false`, `"yes"`: refused, `1`: refused, `"1"`: refused, `"null"`: refused},
		`{"type":"string"}`:  {`5`: refused, `"[1]"`: `"[1]"`, `["a"]`: refused},

		`{"type":["integer","null"]}`:                        {`"7"`: `7`, `null`: `null`, `"None"`: refused, `""`: refused},
		`{"anyOf":[{"type":"integer"},{"type":"string"}]}`:   {`"7"`: `"7"`},
		`{"anyOf":[{"type":"integer"},{"type":"number"}]}`:   {`7.0`: `7.0`},
		`{"anyOf":[{"type":"integer"},{"const":"auto"}]}`:    {`"7"`: `7`, `"Auto"`: `"auto"`},
		`{"allOf":[{"type":"number"},{"type":"integer"}]}`:   {`"7.0"`: `7`},
		`{"enum":[1,2,3]}`:                                   {`"2"`: `2`, `"4"`: refused},
		`{"enum":["in_progress","A","1-2","mW","MW","été"]}`: {`"In Progress"`: `"in_progress"`, `"ÉTÉ"`: `"été"`, `" mW"`: `"mW"`, `"mw"`: refused, `"A-"`: refused, `"12"`: refused, `"progress"`: refused},

		`{"type":"array","items":{"type":"integer"}}`:                           {`"[1, '2']"`: `[1,2]`, `"1, 2"`: refused, `1`: refused, `"[1, 2"`: refused, `[1,null]`: refused},
		`{"type":"array","prefixItems":[{"type":"string"},{"type":"integer"}]}`: {`["1","2","3"]`: `["1",2,"3"]`},
		book: {`"{\"pageCount\": \"2\"}"`: `{"page_count":2}`, `"{\"name\": \"a\", \"name\": \"b\"}"`: refused, "[" + emma + "]": emma},
	} {
		c := cases{}
		for value, want := range values {
			if want != refused {
				want = `{"v":` + want + `}`
			}
			c[`{"v": `+value+`}`] = want
		}
		c.run(t, `{"type":"object","required":["v"],"properties":{"v":`+schema+`}}`)
	}
}

func TestUnionsAndReferences(t *testing.T) {
	cases{
		`{"Kind": "CAT", "size": "3"}`:                              `{"kind":"cat","size":3}`,
		`{"kind": "dog", "size": "3", "note": null}`:                `{"kind":"dog","size":"3"}`,
		`{"result": {"kind": "dog", "size": "s"}}`:                  `{"kind":"dog","size":"s"}`,
		`{"kind":"dog","size":"s","pal":{"kind":"Cat","size":2.0}}`: `{"kind":"dog","size":"s","pal":{"kind":"cat","size":2}}`,
		`{"size": "3"}`: refused,
	}.run(t, `{"oneOf":[{"$ref":"#/$defs/a%20cat"},{"allOf":[{"$ref":"#/$defs/dog"}],"required":["kind"]}],"$defs":{
		"a cat":{"type":"object","required":["kind","size"],"properties":{"kind":{"const":"cat"},"size":{"type":"integer"}}},
		"dog":{"type":"object","additionalProperties":false,
			"properties":{"kind":{"enum":["dog"]},"size":{"type":"string"},"note":{"type":"string"},"pal":{"$ref":"#"}}}}}`)

	union := `{"anyOf":[{"required":["a"]},{"required":["b"]}]}`
	cases{`{"a":1,}`: `{"a":1}`}.run(t, fmt.Sprintf(`{"allOf":[%s%s]}`, strings.Repeat(union+",", 40), union))
}

func TestArrayRoots(t *testing.T) {
	const pages = `{"type":"array","items":{"type":"integer"}}`
	all(`[4,9]`,
		"The pages are:\n[4, 9]", `{"items": [4, 9]}`, `"[4, 9]"`, "´[4, 9]´", `{"type": "array", "items": [4, 9]}`,
	).run(t, pages)
	cases{"Pages:\n[7]": `[7]`, "´´´json\n[]\n´´´": `[]`}.run(t, pages)
	all(refused,
		"It is locked [3].", "Source: [3]", "Studies [3, 4] do not say.", "I'm unable to read clauses: [3, 4]", "No [] here.", "[3] is a footnote.",
		"[4, 9]\nor maybe [4, 9, 11] with the index", "[4, 9], 11]", "[4, ..., 9]\n[4, 9]", "[[4, 9], [1", "4", pages, `{"errors": [404]}`,
		"[4]\n[9]", "- [ ]", `{"a": [4], "b": [9]}`,
	).run(t, pages)

	const books = `{"type":"array","items":` + book + `}`
	about("["+emma+"]", "One is a book: [@]", `{"books": [@]}`).run(t, books)
	about(refused, "@", "@\n@", "[@]\n{\"name\": \"X\"}", "[@], @]", "["+book+"]").run(t, books)
}

func TestScalarRoots(t *testing.T) {
	all(`42`, "´´´json\n42\n´´´", `"42"`, "42.0", "<think>41?</think>\n42", "It is:\n´´´\n42\n´´´", `{"value": 42}`, "´42´", "**42**", "Answer: 42").run(t, `{"type":"integer"}`)
	all(refused, "42 or 43", "about 42", "4,200", `{"error": 404}`, `{"not": 42}`, "<think>42", "´´´\n42\n´´´\n´´´\n43\n´´´", "- 42", "(42)", "42...", "´´´\n42").run(t, `{"type":"integer"}`)
	all(`"low"`, "low", "LOW", `'Low'`, "´´´\nlow\n´´´", "Low.").run(t, `{"enum":["low","high"]}`)
	cases{`True`: `true`, `"false"`: `false`, "not true": refused}.run(t, `{"type":"boolean"}`)
	cases{
		"´´´json\n\"a [1] {b}\"\n´´´": `"a [1] {b}"`, `"<think>{}"`: `"<think>{}"`, `'hi'`: `"hi"`,
		"I cannot help.": refused, `"cut`: refused, `{"error": "no"}`: refused,
	}.run(t, `{"type":"string"}`)
}
