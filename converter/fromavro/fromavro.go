// Package fromavro decodes keys or values that are bare Avro, written with a
// schema that the caller has. For Confluent's framing see package registry.
//
// docs/avro.md has the mapping of types, the rules of resolution and the limits.
package fromavro

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/need"
)

// Options adjusts a decoder. The zero value decodes every field.
type Options struct {
	// Type is the column's type, in place of the one that the writer's schema
	// gives. Fields that it lacks are skipped. [TypeOf] makes it from a reader's
	// schema; any other type is matched by field names.
	Type arrow.DataType
	// References are schemas that define named types which the writer's schema
	// uses, each after those that it uses itself.
	References []string
}

// New returns a decoder for records written with schema, the text of an .avsc
// file. Its errors match [offsetrange.ErrInvalid].
func New(schema string, options Options) (converter.Decoder, error) {
	writer, err := avro.Parse(schema, options.References...)
	if err != nil {
		return nil, schemaError(err)
	}
	dataType := options.Type
	if dataType == nil {
		field, err := writer.Field()
		if err != nil {
			return nil, schemaError(err)
		}
		dataType = field.Type
	}
	bind := func(column *typed.Column) (typed.Binding, error) {
		binding, err := writer.Bind(column, false)
		return typed.Plain(func(_ int, payload []byte) error {
			if err := binding.Append(payload); err != nil {
				return suspectFraming(err, payload)
			}
			return nil
		}), err
	}
	decoder, err := typed.NewDecoder(typed.Codec{Name: "avro", Bind: bind}, dataType, need.Fields{})
	if err != nil {
		return nil, schemaError(err)
	}
	return typed.Typer{Decoder: decoder, NameRow: func(_ int, payload []byte) (string, error) { return writer.TypeOf(payload) }}, nil
}

// TypeOf returns the type of a reader's schema, for [Options.Type] or for a
// registry's decoder. Its field metadata holds defaults, aliases and symbols.
func TypeOf(schema string, references ...string) (arrow.DataType, error) {
	reader, err := avro.Parse(schema, references...)
	if err != nil {
		return nil, schemaError(err)
	}
	field, err := reader.ReaderField()
	if err != nil {
		return nil, schemaError(err)
	}
	return field.Type, nil
}

func schemaError(err error) error { return invalid.Errorf("Avro schema: %w", err) }

func suspectFraming(err error, payload []byte) error {
	if !bytes.HasPrefix(payload, []byte{0, 0}) {
		return err
	}
	if located, ok := err.(*typed.PathError); ok { //nolint:errorlint // only the outermost has the whole path
		return &typed.PathError{Path: located.Path, Err: suspectFraming(located.Err, payload)}
	}
	return fmt.Errorf("%w (it starts with zero bytes, as records framed for a schema registry do)", err)
}
