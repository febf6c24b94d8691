// Package structs copies Arrow columns into Go values.
package structs

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Field is a Go struct's field that stands for a column.
type Field struct {
	// Column is its tag's name, or else its own.
	Column string
	// StructField has the offset from the start of the outermost struct that embeds it.
	reflect.StructField

	isTagged, mayBeOmitted bool
}

var knownFields sync.Map // of []Field, by type

// Fields lists a struct's exported fields, and those of the structs that it embeds. The result is borrowed.
func Fields(t reflect.Type) ([]Field, error) {
	if known, found := knownFields.Load(t); found {
		return known.([]Field), nil
	}
	fields, err := appendFields(nil, t, 0)
	if err == nil && len(fields) == 0 {
		err = fmt.Errorf("%v has no exported fields", t)
	}
	if err == nil {
		knownFields.Store(t, fields)
	}
	return fields, err
}

func appendFields(fields []Field, t reflect.Type, offset uintptr) (_ []Field, err error) {
	for field := range t.Fields() {
		field.Offset += offset
		tag := cmp.Or(field.Tag.Get("karrow"), field.Tag.Get("json"))
		words := strings.Split(tag, ",")
		isEmbedded, column := field.Anonymous && words[0] == "", cmp.Or(words[0], field.Name)
		switch {
		case tag == "-":
		case isEmbedded && IsRecord(field.Type):
			fields, err = appendFields(fields, field.Type, field.Offset)
		case isEmbedded && field.Type.Kind() == reflect.Pointer:
			err = fmt.Errorf("%v embeds the pointer %v; embed the struct, or give it a name in a tag", t, field.Type)
		case !field.IsExported():
		case slices.ContainsFunc(fields, func(other Field) bool { return other.Column == column }):
			err = fmt.Errorf("%v has two fields for the column %q", t, column)
		default:
			mayBeOmitted := slices.Contains(words[1:], "omitempty") || slices.Contains(words[1:], "omitzero")
			fields = append(fields, Field{column, field, words[0] != "", mayBeOmitted})
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// TimeType is the struct that holds timestamps and dates.
var TimeType = reflect.TypeFor[time.Time]()

// ParsesText reports whether a type makes itself from text, as decimals and UUIDs do.
func ParsesText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// IsRecord reports whether a type is filled field by field.
func IsRecord(t reflect.Type) bool { return t.Kind() == reflect.Struct && !ParsesText(t) }

// IsBytes reports whether a type is a slice or array of bytes.
func IsBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}
