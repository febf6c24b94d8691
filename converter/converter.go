// Package converter decides the columns of karrow's batches.
//
// Kafka's own columns are Spark's, by name and order:
//
//	key            binary
//	value          binary; null is a tombstone, and differs from empty
//	topic          utf8
//	partition      int32
//	offset         int64
//	timestamp      timestamp[us, UTC]; null if the record has no usable one
//	timestampType  int32: 0 set by the producer, 1 by the broker
//	headers        list<struct<key utf8, value binary>>, on request; null if there are none
//
// A [Decoder] then gives the key or the value another type.
package converter

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/columns"
	"github.com/karrow-go/karrow/offsetrange"
)

// Options chooses columns. The zero value gives all but headers, undecoded.
type Options struct {
	// Columns keeps only these, in this order. Columns left out cost nothing.
	Columns []string
	// Headers adds the headers column (Spark's includeHeaders).
	Headers bool
	// Key and Value decode their column; nil leaves it binary.
	Key, Value Decoder
}

// Converter turns batches of Kafka's own columns into the chosen ones. It is
// safe for concurrent use.
type Converter struct {
	input, output *arrow.Schema
	// decoders has an entry, perhaps nil, for each output column.
	decoders []Decoder
}

// New checks the options.
func New(options Options) (*Converter, error) {
	names := slices.Clone(options.Columns)
	if len(names) == 0 {
		names = []string{columns.Key, columns.Value, columns.Topic, columns.Partition, columns.Offset, columns.Timestamp, columns.TimestampType}
	}
	if options.Headers && !slices.Contains(names, columns.Headers) {
		names = append(names, columns.Headers)
	}
	input, err := kafkaSchema(names)
	if err != nil {
		return nil, err
	}
	c := &Converter{input: input, output: input}
	if options.Key == nil && options.Value == nil {
		return c, nil
	}

	output, decoders := input.Fields(), make([]Decoder, len(names))
	for i, name := range names {
		decoders[i] = map[string]Decoder{columns.Key: options.Key, columns.Value: options.Value}[name]
		if decoders[i] != nil {
			output[i].Type, c.decoders = decoders[i].Type(), decoders
		}
	}
	if c.decoders != nil {
		// A bad record is reported by its place.
		for _, name := range []string{columns.Topic, columns.Partition, columns.Offset} {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		c.input, err = kafkaSchema(names)
		c.output = arrow.NewSchema(output, nil)
	}
	return c, err
}

// lastSchema spares the readers of a thousand partitions a schema each.
var lastSchema atomic.Pointer[arrow.Schema]

func kafkaSchema(names []string) (*arrow.Schema, error) {
	if last := lastSchema.Load(); last != nil && hasColumns(last, names) {
		return last, nil
	}
	fields, err := kafkaFields(names)
	if err != nil {
		return nil, err
	}
	schema := arrow.NewSchema(fields, nil)
	lastSchema.Store(schema)
	return schema, nil
}

func hasColumns(schema *arrow.Schema, names []string) bool {
	same := schema.NumFields() == len(names)
	for i := 0; same && i < len(names); i++ {
		same = schema.Field(i).Name == names[i]
	}
	return same
}

func kafkaFields(names []string) ([]arrow.Field, error) {
	all := columns.Fields()
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		at := slices.IndexFunc(all, func(field arrow.Field) bool { return field.Name == name })
		if at < 0 {
			known := make([]string, len(all))
			for j, field := range all {
				known[j] = field.Name
			}
			return nil, offsetrange.Invalidf("there is no column %q; the columns are %s", name, strings.Join(known, ", "))
		}
		if slices.Contains(names[:i], name) {
			return nil, offsetrange.Invalidf("column %q is selected twice", name)
		}
		fields[i] = all[at]
	}
	return fields, nil
}

// Schema describes the batches that Convert returns.
func (c *Converter) Schema() *arrow.Schema { return c.output }

// InputSchema describes the batches that Convert takes.
func (c *Converter) InputSchema() *arrow.Schema { return c.input }

// Convert borrows a batch of [Converter.InputSchema], and returns one that the
// caller owns. Readers call it for each batch.
func (c *Converter) Convert(ctx context.Context, mem memory.Allocator, raw arrow.Record) (arrow.Record, error) {
	if c.decoders == nil {
		raw.Retain()
		return raw, nil
	}
	output := slices.Clone(raw.Columns()[:len(c.decoders)])
	for i, decoder := range c.decoders {
		if decoder == nil {
			continue
		}
		data, _ := output[i].(*array.Binary)
		decoded, rejects, err := decoder.Decode(ctx, Input{Data: data, Allocator: mem})
		if err != nil {
			return nil, err
		}
		defer decoded.Release()
		if len(rejects) > 0 {
			return nil, badRecord(raw, raw.ColumnName(i), rejects[0])
		}
		output[i] = decoded
	}
	return array.NewRecord(c.output, output, raw.NumRows()), nil
}
