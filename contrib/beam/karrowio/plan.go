package karrowio

import (
	"cmp"
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// The DoFns are called by reflection, which costs nothing beside a batch.
// beam.RegisterType would also derive schemas, which they do not need.
func init() {
	runtime.RegisterType(reflect.TypeFor[planFn]())
	runtime.RegisterType(reflect.TypeFor[readFn]())
	runtime.RegisterType(reflect.TypeFor[tracker]())
}

// defaultPieceOffsets spreads a long partition even on runners that never split
// dynamically, and bounds what a retry repeats.
const defaultPieceOffsets = 1 << 20

var (
	rowCounter      = beam.NewCounter("karrow", "rows")
	skippedCounter  = beam.NewCounter("karrow", "skipped")
	filteredCounter = beam.NewCounter("karrow", "filtered")
	gapCounter      = beam.NewCounter("karrow", "gaps")
)

// A part is one range of a plan, with all that reading it takes from the plan.
type part struct {
	Range        offsetrange.Range `json:"range"`
	Types        converter.Types   `json:"types,omitzero"`
	PieceOffsets int64             `json:"pieceOffsets"`
}

// planFn runs once, so that every retry and split works on the same offsets.
type planFn struct{ Job job }

func (fn *planFn) Setup(ctx context.Context) error { return fn.Job.setup(ctx) }

func (fn *planFn) Teardown() { fn.Job.teardown() }

func (fn *planFn) ProcessElement(ctx context.Context, _ []byte, emit func(part), emitGap func(offsetrange.Gap)) error {
	plan, err := fn.Job.source.Plan(ctx, fn.Job.query)
	if err != nil {
		return err
	}
	for _, open := range plan.OpenTransactions {
		log.Warnf(ctx, "%v ends at offset %d, before an open transaction; its log goes on to %d", open.TopicPartition, open.Offset, open.HighWatermark)
	}
	for _, expired := range plan.ExpiredStarts {
		log.Warn(ctx, expired)
	}
	for _, stray := range plan.StrayStamps {
		log.Warnf(ctx, "%v; the query's ExactTime reads on past such stamps", stray)
	}
	for _, gap := range plan.Gaps {
		reportGap(ctx, gap, emitGap)
	}
	pieceOffsets := cmp.Or(fn.Job.query.MaxRecordsPerPartition, defaultPieceOffsets)
	if fn.Job.query.LatestPerKey { // Each piece travels with its part, and so would with all of a range's subset.
		plan.Ranges = offsetrange.Split(plan.Ranges, 0, pieceOffsets)
	}
	for _, r := range plan.Ranges {
		emit(part{Range: r, Types: plan.Types, PieceOffsets: pieceOffsets})
	}
	return nil
}

func reportGap(ctx context.Context, gap offsetrange.Gap, emit func(offsetrange.Gap)) {
	log.Warnf(ctx, "data loss in %v", gap)
	gapCounter.Inc(ctx, 1)
	emit(gap)
}
