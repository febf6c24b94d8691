package batch

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/latest"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
	"github.com/karrow-go/karrow/tracing"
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
	// Carried says where the latest change events find the values that they left unchanged.
	Carried []offsetrange.Carry `json:"carried,omitempty"`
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
	q.Convert = stages.AllFields(q.Convert) // The plan may be read for other columns.
	return s.plan(ctx, q)
}

// plan learns the types of only those fields that a valid query needs.
func (s *Source) plan(ctx context.Context, q Query) (Plan, error) {
	return s.tracePlan(ctx, func(ctx context.Context) (Plan, error) { return s.planBounded(ctx, q) })
}

func (s *Source) tracePlan(ctx context.Context, work func(context.Context) (Plan, error)) (plan Plan, _ error) {
	err := s.session.Trace(ctx, tracing.Span{Kind: tracing.Plan}, func(ctx context.Context) (outcome tracing.Outcome) {
		plan, outcome.Err = work(ctx)
		outcome.Offsets = plan.Offsets()
		return outcome
	})
	return plan, err
}

func (s *Source) planBounded(ctx context.Context, q Query) (Plan, error) {
	resolved, err := s.resolve(ctx, q)
	if err != nil {
		return Plan{}, err
	}
	resolved.Ranges, resolved.Gaps, err = s.session.Client.Fit(ctx, resolved.Ranges, resolved.logs)
	if err != nil {
		return Plan{}, err
	}
	return s.finishPlan(ctx, q, resolved.Plan)
}

// PlanFrom plans all that lies beyond stored positions, as a stream would: it
// finds new partitions, which start at offset 0, and the loss since the
// positions were stored. Nil positions stand for the query's start. Give the
// next call the [Rows.Positions] of this plan's read.
//
// It is for sinks that keep positions with their data, and cut plans themselves.
func (s *Source) PlanFrom(ctx context.Context, q Query, positions offsetrange.Positions) (plan Plan, err error) {
	if _, err := (StreamOptions{Resume: positions}).withDefaults(q); err != nil {
		return Plan{}, err
	}
	return s.tracePlan(ctx, func(ctx context.Context) (Plan, error) { return s.planFrom(ctx, q, positions) })
}

func (s *Source) planFrom(ctx context.Context, q Query, positions offsetrange.Positions) (_ Plan, err error) {
	var expired []ExpiredStart
	if positions == nil {
		positions, expired, err = s.startPositions(ctx, q)
		if err != nil {
			return Plan{}, err
		}
	}
	ranges, gaps, err := follow.Discover(ctx, s.session.Client, q.Topics, positions)
	if err != nil {
		return Plan{}, err
	}
	q.SurveyOffsets = 0 // which is for bounded reads
	q.Convert = stages.AllFields(q.Convert)
	return s.finishPlan(ctx, q, Plan{Ranges: ranges, Gaps: gaps, ExpiredStarts: expired})
}

// finishPlan takes a plan with one range for each partition. It checks the gaps,
// chooses the records, learns the types and splits the ranges.
func (s *Source) finishPlan(ctx context.Context, q Query, plan Plan) (_ Plan, err error) {
	if err := s.session.Tolerate(ctx, plan.Gaps, q.AllowDataLoss); err != nil {
		return Plan{}, err
	}
	plan.End = make(offsetrange.Positions, len(plan.Ranges))
	for _, r := range plan.Ranges {
		plan.End[r.TopicPartition] = r.End()
	}
	surveyed := plan.Ranges
	if q.LatestPerKey {
		choice, err := latest.Choose(ctx, s.pool, plan.Ranges, q.Options, "")
		if err != nil {
			return Plan{}, err
		}
		plan.Ranges, plan.Carried, surveyed = choice.Ranges, choice.Carried, choice.Needed
	}
	plan.Types, err = pipeline.Survey(ctx, s.pool, firstOffsets(surveyed, q.SurveyOffsets), q.Options)
	if err != nil {
		return Plan{}, err
	}
	plan.Ranges = offsetrange.Split(plan.Ranges, q.MinPartitions, q.MaxRecordsPerPartition)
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
