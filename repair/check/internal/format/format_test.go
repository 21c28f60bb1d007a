package format

import "testing"

const uuid4 = "123e4567-e89b-42d3-a456-426614174000"

func TestAModelThatCopiesAFormDoesNotPass(t *testing.T) {
	for _, formats := range []map[string]Format{Known, Pydantic} { // Pydantic has the local ones
		for name, f := range formats {
			if f.Form != "" && f.Valid(f.Form) {
				t.Errorf("%s accepts its form %q", name, f.Form)
			}
		}
	}
}

func TestAccepts(t *testing.T) {
	for name, value := range map[string]string{
		"date":                  "2024-01-31",
		"time":                  "14:30:00+01:00",
		"date-time":             "2024-01-31T14:30:00+01:00",
		"duration":              "P1DT2H30M",
		"email":                 "name@example.com",
		"idn-email":             "name@example.com",
		"hostname":              "example.com",
		"idn-hostname":          "example.com",
		"ipv4":                  "192.0.2.1",
		"ipv6":                  "2001:db8::1",
		"uri":                   "https://example.com/page",
		"iri":                   "https://example.com/page",
		"uri-reference":         "/page",
		"iri-reference":         "/page",
		"uri-template":          "/users/{id}",
		"json-pointer":          "/items/0",
		"relative-json-pointer": "1/name",
		"regex":                 "^[a-z]+$",
		"uuid":                  uuid4,
		"base64":                "aGVsbG8=",
		"byte":                  "aGVsbG8=",
		"base64url":             "aGVsbG8",
		"jwt":                   "header.payload.signature",
		"name-email":            "Name <name@example.com>",
		"ipvanyaddress":         "192.0.2.1",
		"ipv4interface":         "192.0.2.1/24",
		"ipv6interface":         "2001:db8::1/32",
		"ipvanyinterface":       "192.0.2.1/24",
		"ipv4network":           "192.0.2.0/24",
		"ipv6network":           "2001:db8::/32",
		"ipvanynetwork":         "192.0.2.0/24",
		"uuid4":                 uuid4,
	} {
		if !Known[name].Valid(value) {
			t.Errorf("%s refuses %q", name, value)
		}
		if wider, ok := Pydantic[name]; ok && !wider.Valid(value) {
			t.Errorf("Pydantic's %s refuses %q", name, value)
		}
	}
	for name, local := range Local {
		if !local.Valid(local.Example) {
			t.Errorf("a local %s refuses %q", name, local.Example)
		}
	}
}

func TestRefuses(t *testing.T) {
	for name, values := range map[string][]string{
		"date":            {"", "2023-02-29", "2024-1-31", "31/01/2024"},
		"time":            {"+1:00:00Z", "14:30:00", "24:00:00Z"},
		"date-time":       {"2024-01-31T14:30:00", "2024-01-31 14:30:00Z", "2024-01-31T14:30:00+-1:00"},
		"duration":        {"P", "PT", "1 day"},
		"email":           {"", "name", "Name <name@example.com>", "a b@example.com", "name@[1.2.3]"},
		"name-email":      {"Name", "Name <name>"},
		"hostname":        {"", "a.-b.example", "a b"},
		"ipv4":            {"+1.2.3.4", "1.2.3.00", "::1"},
		"uri":             {"example.com", "note: see the site", "https://example.com/a b", "https://a@b@example.com/"},
		"uuid1":           {uuid4},
		"base64":          {"aGVsbG8", "a b="},
		"jwt":             {"a.b"},
		"ipv4network":     {"192.0.2.1/24", "2001:db8::/32"},
		"ipv6interface":   {"192.0.2.1/24"},
		"ipvanyinterface": {"192.0.2.1/33"},
	} {
		for _, value := range values {
			if Known[name].Valid(value) {
				t.Errorf("%s accepts %q", name, value)
			}
		}
	}
}
