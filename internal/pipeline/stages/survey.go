package stages

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// Learns reports whether a decoder is a [converter.Learner], so that the records must be
// surveyed before their schema is known.
func Learns(o converter.Options) bool {
	key, value := decoders(o)
	return learns(key) || learns(value)
}

func learns(decoder converter.Decoder) bool {
	_, ok := decoder.(converter.Learner)
	return ok
}

// Survey learns the types of some records, starting from those in the options. It calls
// read, which must read all of them with the options that it is given, unless there
// is nothing to learn. It calls it a second time if a chosen column has not shown up.
func Survey(ctx context.Context, o converter.Options, read func(converter.Options) error) (converter.Types, error) {
	if !Learns(o) {
		return o.Types, nil
	}
	survey := func(o converter.Options) (converter.Types, error) { return surveyOnce(ctx, o, read) }
	if types, done, err := surveyNeeded(o, survey); done {
		return types, err
	}
	return survey(o)
}

func surveyOnce(ctx context.Context, o converter.Options, read func(converter.Options) error) (types converter.Types, err error) {
	var surveying converter.Options
	observe := func(name string, decoder converter.Decoder, known arrow.DataType) (converter.Decoder, converter.Survey) {
		learner, ok := decoder.(converter.Learner)
		if !ok {
			return nil, nil
		}
		surveying.Columns = append(surveying.Columns, name)
		survey := learner.Survey(known)
		if _, ok := decoder.(converter.HeaderReader); ok {
			return headerObserver{observer{survey}}, survey
		}
		return observer{survey}, survey
	}
	key, value := decoders(o)
	var keys, values converter.Survey
	surveying.Key, keys = observe(columns.Key, key, o.Types.Key)
	knownValue := o.Types.Value
	if knownValue == nil && o.Flatten {
		knownValue = arrow.StructOf() // A stray record must not fix a type that has no fields.
	}
	surveying.Value, values = observe(columns.Value, value, knownValue)
	if err := read(surveying); err != nil {
		return converter.Types{}, err
	}

	types = o.Types
	if keys != nil {
		if types.Key, err = keys.Type(ctx); err != nil {
			return converter.Types{}, fmt.Errorf("the key's type: %w", err)
		}
	}
	if values != nil {
		if types.Value, err = values.Type(ctx); err != nil {
			return converter.Types{}, fmt.Errorf("the value's type: %w", err)
		}
		if t, ok := types.Value.(*arrow.StructType); ok && t.NumFields() == 0 {
			types.Value = nil
		}
	}
	return types, nil
}

// observer runs a survey in the place of a decoder, and so on all cores.
type observer struct{ survey converter.Survey }

func (observer) Type() arrow.DataType { return arrow.Null }

func (o observer) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	if err := o.survey.Observe(ctx, input); err != nil {
		return nil, nil, err
	}
	return array.NewNull(input.Data.Len()), nil, nil
}

type headerObserver struct{ observer }

func (headerObserver) ReadsHeaders() {}
