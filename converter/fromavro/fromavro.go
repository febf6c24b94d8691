// Package fromavro decodes keys or values that are bare Avro, written with a
// schema that the caller has. For Confluent's framing see package registry.
//
// docs/avro.md has the mapping of types, the rules of resolution and the limits.
package fromavro

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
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

type decoder struct {
	workers *typed.Workers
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
	workers := typed.NewWorkers(dataType, func(column *typed.Column) (typed.AppendRow, error) {
		binding, err := writer.Bind(column, false)
		return func(_ int, payload []byte) error { return binding.Append(payload) }, err
	})
	err = workers.Check()
	if err != nil {
		return nil, schemaError(err)
	}
	return &decoder{workers}, nil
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

func (*decoder) Name() string { return "avro" }

func (d *decoder) Type() arrow.DataType { return d.workers.Type() }

func (d *decoder) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	column, rejects, err := d.workers.Decode(ctx, input)
	for i, reject := range rejects {
		if strings.HasPrefix(input.Data.ValueString(reject.Row), "\x00\x00") {
			rejects[i].Err = fmt.Errorf("%w (it starts with zero bytes, as records framed for a schema registry do)", reject.Err)
		}
	}
	return column, rejects, err
}
