package fromjson

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/internal/structs"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// For returns a decoder into the columns that [converter.Scan] copies into a T. A tag
// such as ddl:"DECIMAL(9,2)" declares a field's type. Top-level fields whose names
// start with kafka_ are left to karrow's own columns. docs/structs.md lists the types.
func For[T any]() (converter.Decoder, error) {
	field, err := fieldFor(reflect.TypeFor[T](), nil)
	if err != nil {
		return nil, invalid.Errorf("JSON schema for %v: %w", reflect.TypeFor[T](), err)
	}
	if record, isStruct := field.Type.(*arrow.StructType); isStruct {
		isOurs := func(child arrow.Field) bool { return strings.HasPrefix(child.Name, columns.FlatPrefix) }
		field.Type = arrow.StructOf(slices.DeleteFunc(record.Fields(), isOurs)...)
	}
	return New(field.Type, Options{})
}

var (
	ddlOfTypes = map[reflect.Type]string{
		structs.TimeType:                   "TIMESTAMP(9) FORMAT 'iso'",
		reflect.TypeFor[big.Rat]():         "DECIMAL(38,18)",
		reflect.TypeFor[json.RawMessage](): "JSON",
	}
	ddlOfKinds = map[reflect.Kind]string{
		reflect.Bool: "BOOLEAN", reflect.String: "STRING", reflect.Float32: "FLOAT", reflect.Float64: "DOUBLE",
		reflect.Int8: "TINYINT", reflect.Int16: "SMALLINT", reflect.Int32: "INT", reflect.Int64: "BIGINT",
		reflect.Uint8: "UTINYINT", reflect.Uint16: "USMALLINT", reflect.Uint32: "UINTEGER", reflect.Uint64: "UBIGINT",
	}
	sizedKinds = map[reflect.Kind]map[uintptr]reflect.Kind{
		reflect.Int: {4: reflect.Int32, 8: reflect.Int64}, reflect.Uint: {4: reflect.Uint32, 8: reflect.Uint64},
	}
)

// fieldFor is told the types that t is inside.
func fieldFor(t reflect.Type, within []reflect.Type) (arrow.Field, error) {
	if slices.Contains(within, t) {
		return arrow.Field{}, fmt.Errorf("%v contains itself; take that field as a json.RawMessage", t)
	}
	within = append(within, t)
	kind := cmp.Or(sizedKinds[t.Kind()][t.Size()], t.Kind())
	switch {
	case ddlOfTypes[t] != "":
		return declared(ddlOfTypes[t])
	case structs.ParsesText(t):
		return declared("STRING")
	case ddlOfKinds[kind] != "":
		return declared(ddlOfKinds[kind])
	case kind == reflect.Pointer:
		return fieldFor(t.Elem(), within)
	case kind == reflect.Slice && structs.IsBytes(t):
		return declared("BINARY")
	case kind == reflect.Slice:
		element, err := fieldFor(t.Elem(), within)
		if err != nil {
			return element, err
		}
		element.Name = "item"
		return typed.Of(arrow.ListOfField(element)), nil
	case kind == reflect.Map:
		return mapFor(t, within)
	case kind == reflect.Struct:
		return structFor(t, within)
	}
	return arrow.Field{}, fmt.Errorf("no column holds a %v", t)
}

func mapFor(t reflect.Type, within []reflect.Type) (arrow.Field, error) {
	key, err := fieldFor(t.Key(), within)
	if err != nil {
		return key, err
	}
	item, err := fieldFor(t.Elem(), within)
	if err != nil {
		return item, err
	}
	return typed.MapOf(key, item), nil
}

func structFor(t reflect.Type, within []reflect.Type) (arrow.Field, error) {
	fields, err := structs.Fields(t)
	if err != nil {
		return arrow.Field{}, err
	}
	children := make([]arrow.Field, len(fields))
	for i, field := range fields {
		if text, isDeclared := field.Tag.Lookup("ddl"); isDeclared {
			children[i], err = declared(text)
		} else {
			children[i], err = fieldFor(field.Type, within)
		}
		if err != nil {
			return arrow.Field{}, typed.InField(err, field.Column)
		}
		children[i].Name = field.Column
	}
	return typed.Of(arrow.StructOf(children...)), nil
}

// declared parses a type with what may follow it, which only a field can hold.
func declared(text string) (arrow.Field, error) {
	parsed, err := ddl.Parse("field " + text)
	if err != nil {
		return arrow.Field{}, err
	}
	record, isStruct := parsed.(*arrow.StructType)
	if !isStruct || record.NumFields() != 1 {
		return arrow.Field{}, fmt.Errorf("%q is not one type", text)
	}
	return record.Field(0), nil
}
