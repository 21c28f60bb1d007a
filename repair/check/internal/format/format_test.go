package format

import "testing"

func TestExamplesAreValid(t *testing.T) {
	for name, f := range Known {
		example := f.Example
		if _, needsZone := Local[name]; needsZone {
			example += "+01:00"
		}
		if !f.Valid(example) {
			t.Errorf("%s refuses its example %q", name, example)
		}
	}
	for name, f := range Pydantic {
		if !f.Valid(f.Example) {
			t.Errorf("Pydantic's %s refuses its example %q", name, f.Example)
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
		"uuid4":           {Known["uuid1"].Example},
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
