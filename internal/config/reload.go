package config

import (
	"reflect"
	"strings"
)

// Reloaded returns newer, but with c's values for the keys that a running process cannot change.
func (c *Config) Reloaded(newer *Config) *Config {
	next := *c
	next.Models = newer.Models
	next.Tasks = newer.Tasks
	next.Spend = newer.Spend
	next.Path = newer.Path
	next.file = newer.file
	return &next
}

// NeedRestart lists the keys in which newer differs from c, and that [Config.Reloaded] leaves as they are.
func (c *Config) NeedRestart(newer *Config) (keys []string) {
	have, want := reflect.ValueOf(*c.Reloaded(newer)), reflect.ValueOf(*newer)
	for i := range have.NumField() {
		field := have.Type().Field(i)
		if field.IsExported() && !reflect.DeepEqual(have.Field(i).Interface(), want.Field(i).Interface()) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
	}
	return keys
}
