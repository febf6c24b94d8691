package batch

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/conversion"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Schema describes the batches that reading the plan with these options gives. Where
// it has no type for a [converter.Learner], that column has Arrow's null type.
func (p Plan) Schema(options reader.Options) (*arrow.Schema, error) {
	convert, err := conversion.New(p.typed(options).Convert)
	if err != nil {
		return nil, err
	}
	return convert.Schema(), nil
}

// Schema describes the last micro-batch that was committed, in this run or an
// earlier one. Decoders that learn their type may add to it in the next.
func (s *Stream) Schema() (*arrow.Schema, error) { return Plan{}.Schema(s.typedOptions()) }

func (s *Stream) typedOptions() reader.Options {
	return Plan{Types: s.state.Types}.typed(s.query.Options)
}

func (p Plan) typed(options reader.Options) reader.Options {
	if !p.Types.IsZero() {
		options.Convert.Types = p.Types
	}
	return options
}

// survey reads ranges to learn their types, starting from those in the options.
// It looks at no more than limit offsets of each range, unless that is 0.
func (s *Source) survey(ctx context.Context, ranges []offsetrange.Range, options reader.Options, limit int64) (converter.Types, error) {
	if !conversion.Learns(options.Convert) {
		return options.Convert.Types, nil
	}
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		if limit > 0 && r.Size() > limit {
			ranges[i].Until = r.From + limit
		}
	}
	surveying, outcome := conversion.Survey(options.Convert)
	options.Convert, options.ReuseBuffers = surveying, true
	rows, err := s.readUnwatched(ctx, Plan{Ranges: ranges}, options)
	if err != nil {
		return converter.Types{}, err
	}
	for rows.Next() { // reading is what surveys
	}
	if rows.Err() != nil {
		return converter.Types{}, rows.Err()
	}
	return outcome(ctx)
}
