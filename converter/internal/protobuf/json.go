package protobuf

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// The fields of google.protobuf.Value.
const (
	nullValue protowire.Number = iota + 1
	numberValue
	stringValue
	boolValue
	structValue
	listValue
)

var valueWireTypes = [...]protowire.Type{
	nullValue: protowire.VarintType, numberValue: protowire.Fixed64Type, stringValue: protowire.BytesType,
	boolValue: protowire.VarintType, structValue: protowire.BytesType, listValue: protowire.BytesType,
}

// jsonWriter turns an encoded Struct, Value or ListValue into JSON text.
type jsonWriter struct {
	text []byte
	// members is a stack, with the members of each open object.
	members []member
}

type member struct{ key, value []byte }

func (w *jsonWriter) append(text []byte, kind shape, encoded []byte) ([]byte, error) {
	w.text, w.members = text, w.members[:0]
	var err error
	switch kind {
	case jsonObjectShape:
		err = w.object(encoded, 0)
	case jsonListShape:
		err = w.list(encoded, 0)
	default:
		err = w.value(encoded, 0)
	}
	text, w.text = w.text, nil
	return text, err
}

// object sorts its keys, as producers write them in any order.
func (w *jsonWriter) object(encoded []byte, depth int) error {
	first := len(w.members)
	if err := eachElement(encoded, w.addMember); err != nil {
		return err
	}
	members := w.members[first:]
	slices.Reverse(members) // The last of equal keys wins.
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	members = slices.CompactFunc(members, func(a, b member) bool { return bytes.Equal(a.key, b.key) })

	w.text = append(w.text, '{')
	for i, m := range members {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		if err := w.quote(m.key); err != nil {
			return err
		}
		w.text = append(w.text, ':')
		if err := w.value(m.value, depth+1); err != nil {
			return err
		}
	}
	w.text, w.members = append(w.text, '}'), w.members[:first]
	return nil
}

func (w *jsonWriter) addMember(entry []byte) error {
	var m member
	err := eachField(entry, func(f wireField) error {
		switch {
		case f.number > 2:
		case f.wireType != protowire.BytesType:
			return errBadTag
		case f.number == 1:
			m.key = f.bytes
		default:
			m.value = joined(m.value, f.bytes)
		}
		return nil
	})
	w.members = append(w.members, m)
	return err
}

func (w *jsonWriter) list(encoded []byte, depth int) error {
	w.text = append(w.text, '[')
	start := len(w.text)
	err := eachElement(encoded, func(element []byte) error {
		if len(w.text) > start {
			w.text = append(w.text, ',')
		}
		return w.value(element, depth+1)
	})
	w.text = append(w.text, ']')
	return err
}

func (w *jsonWriter) value(encoded []byte, depth int) error {
	if depth > typed.MaxDepth {
		return typed.ErrTooDeep
	}
	var last wireField
	err := eachField(encoded, func(f wireField) error {
		switch {
		case f.number > listValue:
		case f.wireType != valueWireTypes[f.number]:
			return errBadTag
		case f.number == last.number && f.number >= structValue:
			last.bytes = joined(last.bytes, f.bytes)
		default:
			last = f
			last.bytes = slices.Clip(f.bytes)
		}
		return nil
	})
	if err != nil {
		return err
	}
	switch last.number {
	case numberValue:
		w.text = jsontext.AppendFloat(w.text, math.Float64frombits(last.bits), 64, jsontext.Quote)
	case stringValue:
		return w.quote(last.bytes)
	case boolValue:
		w.text = strconv.AppendBool(w.text, last.bits != 0)
	case structValue:
		return w.object(last.bytes, depth)
	case listValue:
		return w.list(last.bytes, depth)
	default:
		w.text = append(w.text, "null"...)
	}
	return nil
}

func (w *jsonWriter) quote(text []byte) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	w.text = jsontext.AppendString(w.text, unsafe.String(unsafe.SliceData(text), len(text))) // A copy would allocate.
	return nil
}

// eachElement visits field 1, which holds the elements of both Struct and ListValue.
func eachElement(encoded []byte, visit func([]byte) error) error {
	return eachField(encoded, func(f wireField) error {
		switch {
		case f.number != 1:
			return nil
		case f.wireType != protowire.BytesType:
			return errBadTag
		}
		return visit(f.bytes)
	})
}

// joined merges two encoded messages. A first part is clipped, so that adding to
// it never overwrites the record.
func joined(earlier, later []byte) []byte {
	if len(earlier) == 0 {
		return slices.Clip(later)
	}
	return append(earlier, later...)
}
