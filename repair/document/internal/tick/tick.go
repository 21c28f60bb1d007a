// Package tick makes a WebAssembly module call its host at short intervals, so that the host can stop it.
//
// wazero's WithCloseOnContextDone does that in every turn of every loop, and starts a goroutine for every call.
// That makes PDFium several times slower. Here the loops share a counter, and only call when it runs out.
// The call also lets Go's scheduler and collector in, which cannot interrupt compiled WebAssembly.
//
// The sandbox does not rest on this package: the runtime validates the module after it has been changed.
package tick

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The sections of a module that are read or changed.
const importSection, globalSection, codeSection = 2, 6, 10

// turns is how many turns of any loops lie between two calls, as a signed LEB128: 255.
// It is low because one turn may copy all of the module's memory.
var turns = []byte{0xff, 0x01}

// Insert returns a module whose loops call a function that it imports, which takes one i32 and returns nothing.
// The module must be valid, define a global, and import nothing but functions.
func Insert(module []byte, function string) ([]byte, error) {
	r := reader{module}
	changed := slices.Clone(r.take(8)) // its signature and version
	callee, counter := -1, -1
	for len(r.rest) > 0 {
		id := r.take(1)[0]
		section := r.sized()
		switch id {
		case importSection:
			callee = findImport(reader{section}, function)
		case globalSection:
			section, counter = addCounter(reader{section})
		case codeSection:
			if callee < 0 || counter < 0 {
				return nil, fmt.Errorf("the module has no global, or does not import only functions with %s among them", function)
			}
			section = addToLoops(reader{section}, countdown(counter, callee))
		}
		changed = appendSized(append(changed, id), section)
	}
	return changed, nil
}

// findImport returns the index of an imported function, or -1 if there is none or an import of another kind.
func findImport(section reader, function string) int {
	index := -1
	for i := range section.number() {
		section.sized() // the module that it comes from
		if string(section.sized()) == function {
			index = i
		}
		if isFunction := section.number() == 0; !isFunction {
			return -1
		}
		section.number() // its type
	}
	return index
}

// addCounter adds a global that starts at zero, and returns its index.
func addCounter(section reader) (changed []byte, index int) {
	const i32, mutable = 0x7f, 1
	index = section.number()
	return slices.Concat(number(index+1), section.rest, []byte{i32, mutable, opConst, 0, opEnd}), index
}

// countdown is the code at the head of a loop. It leaves the stack as it is.
func countdown(counter, callee int) []byte {
	const noResult = 0x40
	get := append([]byte{opGlobalGet}, number(counter)...)
	set := append([]byte{opGlobalSet}, number(counter)...)
	return slices.Concat(
		get, []byte{opIsZero, opIf, noResult}, // if counter == 0 {
		[]byte{opConst, 0, opCall}, number(callee), //     callee(0)
		[]byte{opConst}, turns, set, //     counter = turns
		[]byte{opEnd},                       // }
		get, []byte{opConst, 1, opSub}, set, // counter--
	)
}

func addToLoops(section reader, head []byte) []byte {
	functions := section.number()
	changed := number(functions)
	for range functions {
		changed = appendSized(changed, addToFunction(section.sized(), head))
	}
	return changed
}

func addToFunction(body, head []byte) (changed []byte) {
	r := reader{body}
	r.skipNumbers(2 * r.number()) // its locals
	copied := 0
	for len(r.rest) > 0 {
		if r.instruction() == opLoop {
			at := len(body) - len(r.rest)
			changed = append(changed, body[copied:at]...)
			changed = append(changed, head...)
			copied = at
		}
	}
	return append(changed, body[copied:]...)
}

func number(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }

func appendSized(b, content []byte) []byte {
	return append(append(b, number(len(content))...), content...)
}
