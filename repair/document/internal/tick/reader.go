package tick

// The instructions that are written or looked for.
const (
	opLoop, opIf, opEnd, opCall = 0x03, 0x04, 0x0b, 0x10
	opGlobalGet, opGlobalSet    = 0x23, 0x24
	opConst, opIsZero, opSub    = 0x41, 0x45, 0x6b
)

// A reader goes through a valid module in the binary format.
type reader struct{ rest []byte }

func (r *reader) take(n int) []byte {
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads an LEB128. Its value is right only if it is unsigned.
func (r *reader) number() (n int) {
	for shift := 0; ; shift += 7 {
		b := r.take(1)[0]
		n |= int(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

func (r *reader) skipNumbers(count int) {
	for range count {
		r.number()
	}
}

// sized reads a length, and so many bytes.
func (r *reader) sized() []byte { return r.take(r.number()) }

// instruction reads one of WebAssembly 2.0 or of its exception handling, and returns its first byte.
func (r *reader) instruction() byte {
	op := r.take(1)[0]
	switch op {
	case 0x02, opLoop, opIf, 0x08, 0x0c, 0x0d, opCall, // block, throw, br, br_if
		0x20, 0x21, 0x22, opGlobalGet, opGlobalSet, 0x25, 0x26, // locals and tables
		0x3f, 0x40, opConst, 0x42, 0xd0, 0xd2: // memory.size, memory.grow, i64.const, references
		r.number()
	case 0x11: // call_indirect
		r.skipNumbers(2)
	case 0x0e: // br_table
		r.skipNumbers(r.number() + 1)
	case 0x1c: // select, with types
		r.skipNumbers(r.number())
	case 0x1f:
		r.skipTryTable()
	case 0x43: // f32.const
		r.take(4)
	case 0x44: // f64.const
		r.take(8)
	case 0xfc:
		r.skipBulk()
	case 0xfd:
		r.skipVector()
	default:
		if isLoadOrStore := op >= 0x28 && op <= 0x3e; isLoadOrStore {
			r.skipNumbers(2)
		}
	}
	return op
}

func (r *reader) skipTryTable() {
	r.number() // its type
	for range r.number() {
		if hasTag := r.number() < 2; hasTag {
			r.number()
		}
		r.number() // the label
	}
}

func (r *reader) skipBulk() {
	switch r.number() {
	case 8, 10, 12, 14: // the init and copy of memories and tables
		r.skipNumbers(2)
	case 9, 11, 13, 15, 16, 17: // drop, fill, grow, size
		r.number()
	}
}

func (r *reader) skipVector() {
	switch op := r.number(); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skipNumbers(2)
	case op == 12, op == 13: // const, shuffle
		r.take(16)
	case op >= 21 && op <= 34: // a lane
		r.take(1)
	case op >= 84 && op <= 91: // loads and stores of a lane
		r.skipNumbers(2)
		r.take(1)
	}
}
