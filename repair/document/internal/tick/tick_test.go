package tick

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// moduleOf imports env.tick, and exports a function of that code as run.
func moduleOf(code ...byte) []byte {
	section := func(id byte, content string) []byte { return appendSized([]byte{id}, []byte(content)) }
	return slices.Concat(
		[]byte("\x00asm\x01\x00\x00\x00"),
		section(1, "\x02\x60\x01\x7f\x00\x60\x00\x00"), // the types (i32) and ()
		section(importSection, "\x01\x03env\x04tick\x00\x00"),
		section(3, "\x01\x01"),
		section(globalSection, "\x01\x7f\x01\x41\x00\x0b"),
		section(7, "\x01\x03run\x00\x01"),
		section(codeSection, string(appendSized([]byte{1}, slices.Concat([]byte{0}, code, []byte{opEnd})))),
	)
}

func TestALoopCallsItsHostAtIntervalsUntilThatStopsIt(t *testing.T) {
	const drop, branch = 0x1a, 0x0c
	module, err := Insert(moduleOf(
		0x43, opLoop, opLoop, opLoop, opLoop, drop, // a float whose bytes look like loops
		opLoop, 0x40,
		opGlobalGet, 0, opConst, 1, 0x6a, opGlobalSet, 0, // count the turn
		branch, 0, opEnd,
	), "tick")
	if err != nil {
		t.Fatal(err)
	}
	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	errStop := errors.New("stop")
	calls := 0
	onTick := api.GoFunc(func(context.Context, []uint64) {
		calls++
		if calls == 3 {
			panic(errStop)
		}
	})
	host := runtime.NewHostModuleBuilder("env").NewFunctionBuilder()
	if _, err := host.WithGoFunction(onTick, []api.ValueType{api.ValueTypeI32}, nil).Export("tick").Instantiate(t.Context()); err != nil {
		t.Fatal(err)
	}
	instance, err := runtime.Instantiate(t.Context(), module)
	if err != nil {
		t.Fatal(err)
	}
	_, err = instance.ExportedFunction("run").Call(t.Context())
	turnsTaken := instance.(experimental.InternalModule).Global(0).Get()
	if !errors.Is(err, errStop) || turnsTaken != 2*255 {
		t.Errorf("after %d turns: %v", turnsTaken, err)
	}
}

func TestAModuleThatLacksTheImportIsRefused(t *testing.T) {
	if _, err := Insert(moduleOf(), "other"); err == nil {
		t.Error("no error")
	}
}
