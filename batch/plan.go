package batch

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Plan is a query resolved into offsets. It is plain data: print it, store it as
// JSON, or send its ranges to other processes.
type Plan struct {
	// Ranges has the ranges that are not empty, by partition and offset.
	Ranges []offsetrange.Range `json:"ranges"`
	// End is where each selected partition stands once the plan has been read.
	End offsetrange.Positions `json:"end"`
	// Gaps is the loss that AllowDataLoss tolerated while planning.
	Gaps []offsetrange.Gap `json:"gaps,omitempty"`
	// OpenTransactions lists the partitions whose end is held back.
	OpenTransactions []OpenTransaction `json:"openTransactions,omitempty"`
	// ExpiredStarts lists the partitions where retention has passed the start's time.
	ExpiredStarts []ExpiredStart `json:"expiredStarts,omitempty"`
	// StrayStamps lists the partitions where the end's time may have fallen too early.
	StrayStamps []StrayStamp `json:"strayStamps,omitempty"`
	// Types is what surveying the ranges learnt, if a decoder is a [converter.Learner].
	Types converter.Types `json:"types,omitzero"`
}

// Offsets counts the plan's offsets. Compaction and transactions make the rows fewer.
func (p Plan) Offsets() (total int64) {
	for _, r := range p.Ranges {
		total += r.Size()
	}
	return total
}

// Schema describes the batches that reading the plan with these options gives. Where
// it has no type for a [converter.Learner], that column has Arrow's null type.
func (p Plan) Schema(options reader.Options) (*arrow.Schema, error) {
	chain, err := stages.New(p.typed(options).Convert)
	if err != nil {
		return nil, err
	}
	return chain.Schema(), nil
}

func (p Plan) typed(options reader.Options) reader.Options {
	if !p.Types.IsZero() {
		options.Convert.Types = p.Types
	}
	return options
}

// Plan resolves a query. Loss that is already evident, such as a start before
// the log's or an end after it, follows AllowDataLoss. If a decoder is a
// [converter.Learner], planning reads the ranges to learn their types.
//
// If an open transaction holds back records that may be before the end's time, Plan
// waits for it, and fails with [consumerpool.ErrOpenTransaction] after PollTimeout.
func (s *Source) Plan(ctx context.Context, q Query) (Plan, error) {
	if err := q.Validate(); err != nil {
		return Plan{}, err
	}
	resolved, err := s.resolve(ctx, q)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{
		End:              make(offsetrange.Positions, len(resolved.ranges)),
		OpenTransactions: resolved.open, ExpiredStarts: resolved.expired, StrayStamps: resolved.strays,
	}
	ranges, gaps, err := s.session.Client.Fit(ctx, resolved.ranges, resolved.logs)
	if err != nil {
		return Plan{}, err
	}
	plan.Gaps = gaps
	if err := s.session.Tolerate(plan.Gaps, q.AllowDataLoss); err != nil {
		return Plan{}, err
	}
	for _, r := range ranges {
		plan.End[r.TopicPartition] = r.End()
	}
	if plan.Types, err = pipeline.Survey(ctx, s.pool, firstOffsets(ranges, q.SurveyOffsets), q.Options); err != nil {
		return Plan{}, err
	}
	plan.Ranges = offsetrange.Split(ranges, q.MinPartitions, q.MaxRecordsPerPartition)
	return plan, nil
}

// firstOffsets cuts each range to a size, unless that is 0.
func firstOffsets(ranges []offsetrange.Range, size int64) []offsetrange.Range {
	ranges = offsetrange.Split(ranges, 0, 0) // a copy without the empty ones
	for i, r := range ranges {
		if size > 0 && r.Size() > size {
			ranges[i].Until = r.From + size
		}
	}
	return ranges
}
