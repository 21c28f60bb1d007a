package document

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf16"

	"github.com/tetratelabs/wazero/api"
)

const (
	pdfMemory    = 384 << 20
	wasmPage     = 64 << 10
	scratchBytes = 64
)

// pageTime is how long PDFium may take to open a file, or to read or draw one page.
var pageTime = 30 * time.Second

// An engine calls the C functions of one instance of PDFium, which is thrown away after one file.
// After a failure, every call does nothing and returns zero.
type engine struct {
	ctx       context.Context
	watch     *stopwatch // cancels ctx after pageTime
	instance  api.Module
	functions map[string]api.Function
	stack     [12]uint64
	scratch   uint64 // the address of scratchBytes for results
	err       error
}

// withEngine runs use, and prefers the engine's failure to what use made of it.
func withEngine(ctx context.Context, use func(*engine) error) error {
	compiled, err := compiledPDFium()
	if err != nil {
		return fmt.Errorf("document: starting PDFium: %w", err)
	}
	release, err := takeSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	instance, err := compiled.instantiate(ctx)
	if err != nil {
		return fmt.Errorf("document: starting PDFium: %w", err)
	}
	defer instance.Close(ctx)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tooSlow := refuse(TooLarge, "a page takes more than %v", pageTime)
	e := &engine{ctx: ctx, watch: newStopwatch(), instance: instance, functions: map[string]api.Function{}}
	go e.watch.whenPast(ctx, pageTime, func() { cancel(tooSlow) })
	e.call("_initialize")
	e.call("FPDF_InitLibrary")
	e.scratch = e.allocate(scratchBytes)
	err = use(e)
	if e.err != nil {
		return e.err
	}
	return err
}

// call returns the function's result as 32 bits: a handle, a count, a truth value or a float.
func (e *engine) call(name string, args ...uint64) uint64 {
	if e.err != nil {
		return 0
	}
	f, ok := e.functions[name]
	if !ok {
		f = e.instance.ExportedFunction(name)
		e.functions[name] = f
	}
	copy(e.stack[:], args)
	if err := f.CallWithStack(e.ctx, e.stack[:]); err != nil {
		e.err = e.explain()
		return 0
	}
	return uint64(uint32(e.stack[0]))
}

// explain says why a call did not return. PDFium stops in the same way for want of memory as for a bad file.
func (e *engine) explain() error {
	switch {
	case e.ctx.Err() != nil:
		return context.Cause(e.ctx)
	case e.instance.Memory().Size() > pdfMemory/3:
		return outOfMemory()
	}
	return refuse(Broken, "the PDF is damaged, or needs more than %d MiB of memory", pdfMemory>>20)
}

func outOfMemory() error {
	return refuse(TooLarge, "the PDF needs more than %d MiB of memory", pdfMemory>>20)
}

func (e *engine) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *engine) is(name string, args ...uint64) bool { return e.call(name, args...) != 0 }

func (e *engine) int(name string, args ...uint64) int { return int(int32(e.call(name, args...))) }

func (e *engine) float(name string, args ...uint64) float32 {
	return math.Float32frombits(uint32(e.call(name, args...)))
}

// allocate returns the address of size bytes that are zero.
func (e *engine) allocate(size int) uint64 {
	address := e.call("malloc", uint64(size))
	if address == 0 {
		e.fail(outOfMemory())
	}
	clear(e.bytes(address, size))
	return address
}

// bytes is a view of the instance's memory, valid until the next call. It is nil after a failure.
func (e *engine) bytes(address uint64, size int) []byte {
	view, ok := e.instance.Memory().Read(uint32(address), uint32(size))
	if !ok {
		e.fail(errors.New("document: PDFium returned an address outside its memory"))
	}
	if e.err != nil {
		return nil
	}
	return view
}

// floats returns the first four floats of the scratch space.
func (e *engine) floats() (f [4]float32) {
	if view := e.bytes(e.scratch, 16); view != nil {
		for i := range f {
			f[i] = math.Float32frombits(binary.LittleEndian.Uint32(view[4*i:]))
		}
	}
	return f
}

// rect calls a function whose last argument is an FS_RECTF to fill. The result is in the PDF's own space.
func (e *engine) rect(name string, args ...uint64) rect {
	if !e.is(name, append(args, e.scratch)...) {
		return rect{}
	}
	f := e.floats()
	return between(f[0], f[1], f[2], f[3])
}

// sides is like rect for a function that fills four separate floats.
func (e *engine) sides(name string, handle uint64) (rect, bool) {
	ok := e.is(name, handle, e.scratch, e.scratch+4, e.scratch+8, e.scratch+12)
	f := e.floats()
	return between(f[0], f[1], f[2], f[3]), ok
}

// units returns count UTF-16 units.
func (e *engine) units(address uint64, count int) []uint16 {
	view := e.bytes(address, 2*count)
	units := make([]uint16, len(view)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(view[2*i:])
	}
	return units
}

// text calls a function whose last arguments are a buffer and its size, and which returns the size it needs.
func (e *engine) text(name string, args ...uint64) string {
	size := e.int(name, append(args, 0, 0)...)
	if size <= 2 {
		return ""
	}
	buffer := e.allocate(size)
	defer e.call("free", buffer)
	e.call(name, append(args, buffer, uint64(size))...)
	return string(utf16.Decode(e.units(buffer, size/2-1)))
}

// key puts a short C string into the scratch space, behind where results go.
func (e *engine) key(name string) uint64 {
	const offset = 16
	copy(e.bytes(e.scratch+offset, scratchBytes-offset), name+"\x00")
	return e.scratch + offset
}
