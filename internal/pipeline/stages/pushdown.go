package stages

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/need"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// A selector is one of karrow's decoders of JSON, Avro or Protobuf. Select returns a
// decoder whose type has only the needed fields, in their order. The others cannot
// make a record bad, unless its syntax is broken. A Learner gives a Learner, whose
// surveys may leave them out.
type selector interface {
	Select(needs need.Fields) (converter.Decoder, error)
}

// needs says which fields of the key and of the value any stage needs.
func needs(o converter.Options) (key, value need.Fields) {
	if !o.Flatten || len(o.Columns) == 0 {
		return key, value
	}
	value = need.Nothing()
	for _, name := range o.Columns {
		if !isOurs(o, name) {
			value = value.With(name)
		}
	}
	return key, value
}

func isOurs(o converter.Options, name string) bool {
	named := func(ours string) bool { return outputName(o, ours) == name }
	return slices.ContainsFunc(kafkaFields, func(field arrow.Field) bool { return named(field.Name) }) ||
		slices.ContainsFunc([]string{tombstoneColumn, errorColumn, rawKeyColumn, rawValueColumn}, named)
}

// narrowed leaves a decoder as it is if it cannot skip fields, or need not.
func narrowed(column string, decoder converter.Decoder, needs need.Fields) (_ converter.Decoder, skips bool, _ error) {
	selecting, selects := decoder.(selector)
	if !selects || needs.All() {
		return decoder, false, nil
	}
	selected, err := selecting.Select(needs)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", column, err)
	}
	return selected, true, nil
}

// pushDown has the decoders skip what is not needed. The outputs were laid out by
// their whole types, so that a misspelt column is answered with all the others.
func (c *decode) pushDown(o converter.Options) (err error) {
	key, value := needs(o)
	if c.key.decoder, _, err = narrowed(columns.Key, c.key.decoder, key); err != nil {
		return err
	}
	if c.value.decoder, _, err = narrowed(columns.Value, c.value.decoder, value); err != nil {
		return err
	}
	kept := c.outputs[:0]
	for _, column := range c.outputs {
		if c.retype(&column) {
			kept = append(kept, column)
		}
	}
	c.outputs = kept
	return nil
}

// retype gives a column the type that is decoded. It reports false if none of it is.
func (c *decode) retype(column *output) bool {
	switch {
	case column.source == columns.Key:
		column.field.Type = c.key.dataType(column.field.Type)
	case column.source == columns.Value:
		column.field.Type = c.value.dataType(column.field.Type)
	case column.source == "" && column.child >= 0:
		fields, _ := c.value.decoder.Type().(*arrow.StructType)
		found := fields.FieldIndices(column.field.Name)
		if len(found) == 0 {
			return false
		}
		if !slices.Contains(found, column.child) {
			column.child = found[0]
		}
		column.field.Type = fields.Field(column.child).Type
	}
	return true
}

// surveyNeeded is [Survey] for only the fields that are needed. It reports false if
// it cannot be so, or if the options do not suit what it has learnt. A survey of all
// must then tell what there is, and may find a field in a map's values.
func surveyNeeded(o converter.Options, survey func(converter.Options) (converter.Types, error)) (_ converter.Types, done bool, err error) {
	key, value := needs(o)
	narrow := o
	var skipsInKey, skipsInValue bool
	if narrow.Key, skipsInKey, err = narrowed(columns.Key, o.Key, key); err != nil {
		return converter.Types{}, true, err
	}
	if narrow.Value, skipsInValue, err = narrowed(columns.Value, o.Value, value); err != nil {
		return converter.Types{}, true, err
	}
	skipsInKey, skipsInValue = skipsInKey && learns(o.Key), skipsInValue && learns(o.Value)
	wouldStayUntyped := !value.Any() && o.Types.Value == nil
	if !skipsInKey && !skipsInValue || wouldStayUntyped {
		return converter.Types{}, false, nil
	}
	if o.Types, err = survey(narrow); err != nil {
		return converter.Types{}, true, err
	}
	_, unsuited := New(o)
	isUntyped := skipsInKey && o.Types.Key == nil || skipsInValue && o.Types.Value == nil
	return o.Types, unsuited == nil && !isUntyped, nil
}

// AllFields gives options under which a survey learns the whole type of each decoder that these need.
func AllFields(o converter.Options) converter.Options {
	o.Key, o.Value = decoders(o)
	o.Columns = nil
	return o
}
