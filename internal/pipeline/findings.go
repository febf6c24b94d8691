package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Findings is what surveying one range has shown, as plain data. Types would not do:
// those of two ranges do not tell what type the records of both get.
type Findings struct {
	Range offsetrange.Range `json:"range"`
	Key   []byte            `json:"key,omitempty"`
	Value []byte            `json:"value,omitempty"`
	// Left says that the findings cannot travel, so that [Conclude] has to read the range.
	Left bool `json:"left,omitempty"`
}

var errTypeNotWanted = errors.New("only the findings are wanted")

// SurveyPart does one range's part of a survey of all fields.
func SurveyPart(ctx context.Context, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options) (Findings, error) {
	found := Findings{Range: r, Left: true}
	_, err := stages.Survey(session.Of(pool).Continue(ctx), stages.AllFields(options.Convert), func(surveying converter.Options) error {
		keys, values := stages.PortableOf(surveying.Key), stages.PortableOf(surveying.Value)
		if keys == nil || values == nil {
			return errTypeNotWanted
		}
		if err := observe(ctx, pool, []offsetrange.Range{r}, options, surveying); err != nil {
			return err
		}
		key, hasKey := keys.Findings(ctx)
		value, hasValue := values.Findings(ctx)
		if hasKey && hasValue {
			found = Findings{Range: r, Key: key, Value: value}
		}
		return errTypeNotWanted
	})
	if errors.Is(err, errTypeNotWanted) {
		err = nil
	}
	return found, err
}

// Conclude gives the types that one survey of all the parts' ranges would.
func Conclude(ctx context.Context, pool *consumerpool.Pool, parts []Findings, options reader.Options) (converter.Types, error) {
	return stages.Survey(session.Of(pool).Continue(ctx), stages.AllFields(options.Convert), func(surveying converter.Options) error {
		keys, values := stages.PortableOf(surveying.Key), stages.PortableOf(surveying.Value)
		var left []offsetrange.Range
		for _, found := range parts {
			if found.Left || keys == nil || values == nil {
				left = append(left, found.Range)
			} else if err := cmp.Or(keys.Absorb(ctx, found.Key), values.Absorb(ctx, found.Value)); err != nil {
				return err
			}
		}
		slices.SortFunc(left, func(a, b offsetrange.Range) int {
			return cmp.Or(a.Compare(b.TopicPartition), cmp.Compare(a.From, b.From))
		})
		return observe(ctx, pool, left, options, surveying)
	})
}
