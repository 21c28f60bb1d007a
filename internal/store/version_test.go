package store

import "testing"

func TestServersWithoutTheGuardAreRefused(t *testing.T) {
	for version, fit := range map[string]bool{"2.9.10": false, "2.10.27": false, "2.11.7": false, "2.11.8": true, "2.12.0-RC.1": true, "3.0.0": true} {
		if err := checkVersion(version); (err == nil) != fit {
			t.Errorf("%s: %v", version, err)
		}
	}
}
