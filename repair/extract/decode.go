package extract

import (
	"cmp"
	"encoding"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// checkDecode is the [Problem.Check] of a value that fits the schema but not the type.
const checkDecode = "decode"

var (
	numberType = reflect.TypeFor[stdjson.Number]()
	timeType   = reflect.TypeFor[time.Time]()
)

// decode fills what pointer points to as encoding/json would, and returns a problem for each part that would be lost.
func decode(data []byte, pointer any) []Problem {
	var d decoder
	err := json.Unmarshal(data, pointer, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false),
		json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(d.read)))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		d.add(bad.JSONPointer, fmt.Errorf("does not fit %v: %w", bad.GoType, cmp.Or(bad.Err, errors.New("wrong type"))))
	} else if err != nil {
		d.add("", err)
	}
	return d.problems
}

// decoder goes on after a part that does not fit, so that one repair hears of them all.
type decoder struct{ problems []Problem }

func (d *decoder) add(at jsontext.Pointer, err error) {
	d.problems = append(d.problems, Problem{Path: string(at), Message: err.Error(), Check: checkDecode})
}

// read is offered every part of the value. It takes numbers, and the types that read themselves.
func (d *decoder) read(dec *jsontext.Decoder, pointer any) error {
	target := reflect.ValueOf(pointer).Elem()
	var set func(reflect.Value, jsontext.Value) error
	switch {
	case readsItself(target.Type()):
		set = setByMethod
	case dec.PeekKind() != jsontext.KindNumber:
		return errors.ErrUnsupported
	case target.Type() == numberType:
		set = setDigits
	case target.CanInt() || target.CanUint():
		set = setWhole
	case target.CanFloat() || target.Type() == reflect.TypeFor[any]():
		set = setFloat
	default:
		return errors.ErrUnsupported
	}
	raw, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if err := set(target, raw); err != nil {
		d.add(dec.StackPointer(), err)
	}
	return nil
}

func readsItself(t reflect.Type) bool {
	return implements[stdjson.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func setByMethod(target reflect.Value, raw jsontext.Value) error {
	err := stdjson.Unmarshal(raw, target.Addr().Interface())
	if err != nil && target.Type() == timeType {
		return fmt.Errorf("expected a date and time with a zone, as YYYY-MM-DDThh:mm:ssZ, got %.80s", raw)
	}
	return err
}

func setDigits(target reflect.Value, raw jsontext.Value) error {
	target.SetString(string(raw))
	return nil
}

// setWhole also takes 2.0 and 1e3, which the schema counts as integers.
func setWhole(target reflect.Value, raw jsontext.Value) error {
	n, ok := new(big.Rat).SetString(string(raw))
	whole := ok && n.IsInt()
	switch {
	case whole && target.CanInt() && n.Num().IsInt64() && !target.OverflowInt(n.Num().Int64()):
		target.SetInt(n.Num().Int64())
	case whole && target.CanUint() && n.Num().IsUint64() && !target.OverflowUint(n.Num().Uint64()):
		target.SetUint(n.Num().Uint64())
	default:
		return fmt.Errorf("expected a whole number that fits %v, got %.80s", target.Kind(), raw)
	}
	return nil
}

// setFloat takes a number if the float that is nearest to it prints as the same number.
func setFloat(target reflect.Value, raw jsontext.Value) error {
	bits := 64
	if target.Kind() == reflect.Float32 {
		bits = 32
	}
	f, err := strconv.ParseFloat(string(raw), bits)
	if err != nil || !sameNumber(string(raw), strconv.FormatFloat(f, 'g', -1, bits)) {
		return fmt.Errorf("expected a number that float%d holds without losing digits, got %.80s", bits, raw)
	}
	if target.CanFloat() {
		target.SetFloat(f)
	} else {
		target.Set(reflect.ValueOf(f))
	}
	return nil
}

func sameNumber(a, b string) bool {
	if a == b {
		return true
	}
	x, okA := new(big.Rat).SetString(a)
	y, okB := new(big.Rat).SetString(b)
	return okA && okB && x.Cmp(y) == 0
}
