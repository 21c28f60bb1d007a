// Package check holds the forms that a reply can be asked to have, and the
// checks that judge its value: JSON Schema, labels, patterns, rules and grounding.
//
// Everything is compiled once and is then safe for concurrent use. A check that
// runs out of its bounded work reports a problem; it never passes the value.
package check
