package karrowio

import (
	"cmp"
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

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

func (fn *planFn) ProcessElement(ctx context.Context, _ []byte, emit func(draft), survey func(offsetrange.Range), emitGap func(offsetrange.Gap)) error {
	query := fn.Job.query
	if err := query.Validate(); err != nil {
		return err
	}
	sharesSurvey := stages.Learns(query.Convert) && !query.LatestPerKey // Choosing those reads every range here anyway.
	if sharesSurvey {
		query.Convert = converter.Options{}
	}
	query.MinPartitions, query.MaxRecordsPerPartition = 0, 0
	plan, err := fn.Job.source.Plan(ctx, query)
	if err != nil {
		return err
	}
	warnOfCaveats(ctx, plan.OpenTransactions, plan.ExpiredStarts, plan.StrayStamps)
	for _, gap := range plan.Gaps {
		reportGap(ctx, gap, emitGap)
	}
	if sharesSurvey {
		fn.Job.shareSurvey(plan.Ranges, query.SurveyOffsets, survey)
	}
	emit(draft{Ranges: plan.Ranges, Types: plan.Types, AwaitsSurvey: sharesSurvey})
	return nil
}

// A draft is a plan that may still lack its types.
type draft struct {
	Ranges       []offsetrange.Range
	Types        converter.Types `json:",omitzero"`
	AwaitsSurvey bool
}

// partsFn settles the types, and hands the ranges out.
type partsFn struct{ Job job }

func (fn *partsFn) Setup(ctx context.Context) error { return fn.Job.setup(ctx) }

func (fn *partsFn) Teardown() { fn.Job.teardown() }

func (fn *partsFn) ProcessElement(ctx context.Context, d draft, findings []pipeline.Findings, emit func(part)) (err error) {
	query := fn.Job.query
	if d.AwaitsSurvey {
		d.Types, err = pipeline.Conclude(ctx, fn.Job.source.Pool(), findings, query.Options)
		if err != nil {
			return err
		}
	}
	ranges := offsetrange.Split(d.Ranges, query.MinPartitions, query.MaxRecordsPerPartition)
	if query.LatestPerKey { // Each piece travels with its part, and so would with all of a range's subset.
		ranges = offsetrange.Split(ranges, 0, fn.Job.pieceOffsets())
	}
	for _, r := range ranges {
		emit(part{Range: r, Types: d.Types, PieceOffsets: fn.Job.pieceOffsets()})
	}
	return nil
}

func (j *job) pieceOffsets() int64 {
	return cmp.Or(j.query.MaxRecordsPerPartition, defaultPieceOffsets)
}

func warnOfCaveats(ctx context.Context, transactions []batch.OpenTransaction, starts []batch.ExpiredStart, stamps []batch.StrayStamp) {
	for _, open := range transactions {
		log.Warnf(ctx, "%v ends at offset %d, before an open transaction; its log goes on to %d", open.TopicPartition, open.Offset, open.HighWatermark)
	}
	for _, expired := range starts {
		log.Warn(ctx, expired)
	}
	for _, stray := range stamps {
		log.Warnf(ctx, "%v; the query's ExactTime reads on past such stamps", stray)
	}
}

func reportGap(ctx context.Context, gap offsetrange.Gap, emit func(offsetrange.Gap)) {
	log.Warnf(ctx, "data loss in %v", gap)
	gapCounter.Inc(ctx, 1)
	emit(gap)
}
