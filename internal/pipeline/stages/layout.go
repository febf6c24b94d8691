package stages

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// output is one column of the result.
type output struct {
	field arrow.Field
	// source is the unprefixed name of one of our columns, or empty for a field of the value.
	source string
	// child is that field's index; -1 if no record has shown the value's fields yet.
	child int
	// implied columns are added when Columns leaves them out; optional ones never are.
	implied, optional bool
}

// layOut lists the result's columns.
func (c *decode) layOut(o converter.Options) ([]output, error) {
	available, err := c.available(o)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(available), func(column output) bool {
		return column.optional || len(o.Columns) > 0 && (!column.implied || slices.Contains(o.Columns, column.field.Name))
	})
	for i, name := range o.Columns {
		column, err := c.find(o, available, name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(o.Columns[:i], name) {
			return nil, invalid.Errorf("column %q is selected twice", name)
		}
		chosen = slices.Insert(chosen, i, column)
	}
	for _, field := range chosen {
		// Letter case does not tell columns apart in SQL engines.
		clashes := func(ours output) bool {
			return ours.source != "" && strings.EqualFold(ours.field.Name, field.field.Name)
		}
		if field.source == "" && slices.ContainsFunc(available, clashes) {
			return nil, invalid.Errorf("cannot flatten: the value's field %q has the name of one of karrow's columns", field.field.Name)
		}
	}
	return chosen, nil
}

func (c *decode) find(o converter.Options, available []output, name string) (output, error) {
	if at := slices.IndexFunc(available, func(column output) bool { return column.field.Name == name }); at >= 0 {
		return available[at], nil
	}
	if o.Flatten && c.value.untyped && !strings.HasPrefix(name, columns.FlatPrefix) {
		return output{field: arrow.Field{Name: name, Type: arrow.Null, Nullable: true}, child: -1}, nil
	}
	names := make([]string, len(available))
	for i, column := range available {
		names[i] = column.field.Name
	}
	return output{}, invalid.Errorf("there is no column %q; the columns are %s", name, strings.Join(names, ", "))
}

func (c *decode) available(o converter.Options) ([]output, error) {
	available := make([]output, 0, len(kafkaFields))
	ours := func(name string, dataType arrow.DataType) *output {
		available = append(available, output{field: arrow.Field{Name: outputName(o, name), Type: dataType, Nullable: true}, source: name})
		return &available[len(available)-1]
	}
	if o.Flatten && !c.value.untyped {
		fields, ok := c.value.dataType(arrow.BinaryTypes.Binary).(*arrow.StructType)
		if !ok {
			return nil, invalid.Errorf("cannot flatten: the value is %v, which has no fields", c.value.dataType(arrow.BinaryTypes.Binary))
		}
		for i, field := range fields.Fields() {
			field.Nullable = true // a tombstone has none of them
			available = append(available, output{field: field, child: i})
		}
	}
	for _, field := range kafkaFields {
		switch field.Name {
		case columns.Key:
			ours(field.Name, c.key.dataType(field.Type))
		case columns.Value:
			if !o.Flatten {
				ours(field.Name, c.value.dataType(field.Type))
			}
		case columns.Headers:
			headers := ours(field.Name, field.Type)
			headers.implied, headers.optional = o.Headers, !o.Headers
		default:
			ours(field.Name, field.Type)
		}
	}
	if o.Flatten {
		ours(tombstoneColumn, arrow.FixedWidthTypes.Boolean)
	}
	if o.OnBadRecord == converter.Keep {
		ours(errorColumn, arrow.BinaryTypes.String).implied = true
		ours(rawValueColumn, arrow.BinaryTypes.Binary).implied = true
		if c.key.decoder != nil {
			ours(rawKeyColumn, arrow.BinaryTypes.Binary).implied = true
		}
	}
	return available, nil
}

// inputsOf lists the Kafka columns that the outputs are made from.
func (c *decode) inputsOf(o converter.Options, outputs []output) []string {
	names := make([]string, 0, len(kafkaFields))
	need := func(more ...string) {
		for _, name := range more {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, column := range outputs {
		switch column.source {
		case "", tombstoneColumn, errorColumn, rawValueColumn:
			need(columns.Value)
		case rawKeyColumn:
			need(columns.Key)
		default:
			need(column.source)
		}
	}
	for _, decoded := range []columnDecoder{c.key, c.value} {
		if decoded.decoder != nil {
			need(decoded.column, columns.Topic, columns.Partition, columns.Offset) // a bad record is reported by its place
			if _, ok := decoded.decoder.(converter.HeaderReader); ok {
				need(columns.Headers)
			}
			if o.OnBadRecord == converter.Skip && o.OnSkip != nil {
				need(columns.Key, columns.Value, columns.Timestamp, columns.Headers)
			}
		}
	}
	return names
}
