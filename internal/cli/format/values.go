package format

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// A style is how one text format presents each kind of value.
type style struct {
	null string
	// quote surrounds times and other words that hold no special character.
	quote string
	text  func(dst []byte, s string) []byte
	// quotesPlainText says that all that text does to plain text is to put quote around it.
	quotesPlainText bool
	binary          func(dst, b []byte) []byte
	// nested presents structs, lists and maps.
	nested func(arrow.Array) appender
}

type (
	textArray   interface{ Value(int) string }
	binaryArray interface{ Value(int) []byte }
)

// compile returns the appender for an array of any type.
func (s *style) compile(arr arrow.Array) appender {
	if allNull(arr) {
		return func(dst []byte, _ int) []byte { return append(dst, s.null...) }
	}
	valid, present := s.compileValid(arr), validityOf(arr)
	if arr.NullN() == 0 {
		return valid
	}
	return func(dst []byte, row int) []byte {
		if present.isNull(row) {
			return append(dst, s.null...)
		}
		return valid(dst, row)
	}
}

func (s *style) compileValid(arr arrow.Array) appender {
	if number := s.compileNumber(arr); number != nil {
		return number
	}
	if when := compileTime(arr); when != nil {
		quote := padded(s.quote)
		return func(dst []byte, row int) []byte { return appendPadded(when(appendPadded(dst, quote), row), quote) }
	}
	switch a := arr.(type) {
	case *array.Boolean:
		return booleans(a)
	case *array.String:
		return s.compileStrings(a)
	case array.ExtensionArray:
		return s.compile(a.Storage())
	case *array.Dictionary:
		entry := s.compile(a.Dictionary())
		return func(dst []byte, row int) []byte { return entry(dst, a.GetValueIndex(row)) }
	case *array.Struct, array.ListLike:
		return s.nested(arr)
	case textArray:
		return func(dst []byte, row int) []byte { return s.text(dst, a.Value(row)) }
	case binaryArray:
		return func(dst []byte, row int) []byte { return s.binary(dst, a.Value(row)) }
	}
	return func(dst []byte, row int) []byte { return s.text(dst, arr.ValueStr(row)) }
}

// compileStrings looks at all of an array's text at once, which is much faster than at each value.
func (s *style) compileStrings(a *array.String) appender {
	allPlain := s.quotesPlainText && a.Data().Buffers()[2] != nil && jsontext.IsPlain(asText(a.ValueBytes()))
	if !allPlain {
		return func(dst []byte, row int) []byte { return s.text(dst, a.Value(row)) }
	}
	quote, offsets, data := padded(s.quote), a.ValueOffsets(), slices.Clip(a.Data().Buffers()[2].Bytes())
	return func(dst []byte, row int) []byte {
		return appendPadded(appendPadded(appendPadded(dst, quote), data[offsets[row]:offsets[row+1]]), quote)
	}
}

var booleanWords = [2][]byte{padded("false"), padded("true")}

func booleans(a *array.Boolean) appender {
	values := bitmap{a.Data().Buffers()[1].Bytes(), a.Data().Offset()}
	return func(dst []byte, row int) []byte { return appendPadded(dst, booleanWords[values.bit(row)]) }
}

// compileNumber returns nil for an array that holds no numbers.
func (s *style) compileNumber(arr arrow.Array) appender {
	switch a := arr.(type) {
	case *array.Int8:
		return signed(a.Int8Values())
	case *array.Int16:
		return signed(a.Int16Values())
	case *array.Int32:
		return signed(a.Int32Values())
	case *array.Int64:
		return signed(a.Int64Values())
	case *array.Uint8:
		return unsigned(a.Uint8Values())
	case *array.Uint16:
		return unsigned(a.Uint16Values())
	case *array.Uint32:
		return unsigned(a.Uint32Values())
	case *array.Uint64:
		return unsigned(a.Uint64Values())
	case *array.Float16:
		return func(dst []byte, row int) []byte {
			return jsontext.AppendFloat(dst, float64(a.Value(row).Float32()), 32, s.quote)
		}
	case *array.Float32:
		return func(dst []byte, row int) []byte { return jsontext.AppendFloat(dst, float64(a.Value(row)), 32, s.quote) }
	case *array.Float64:
		values := a.Float64Values()
		return func(dst []byte, row int) []byte { return jsontext.AppendFloat(dst, values[row], 64, s.quote) }
	}
	return compileDecimal(arr)
}

func signed[T int8 | int16 | int32 | int64](values []T) appender {
	return func(dst []byte, row int) []byte { return jsontext.AppendInt(dst, int64(values[row])) }
}

func unsigned[T uint8 | uint16 | uint32 | uint64](values []T) appender {
	return func(dst []byte, row int) []byte { return jsontext.AppendUint(dst, uint64(values[row])) }
}

// asText views b as a string, which is valid until b changes.
func asText(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) // A copy would be an allocation a row.
}
