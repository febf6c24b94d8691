package batch

import (
	"context"

	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/offsetrange"
)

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
	var expired []ExpiredStart
	if positions == nil {
		if positions, expired, err = s.startPositions(ctx, q); err != nil {
			return Plan{}, err
		}
	}
	ranges, gaps, err := follow.Discover(ctx, s.session.Client, q.Topics, positions)
	if err == nil {
		err = s.session.Tolerate(gaps, q.AllowDataLoss)
	}
	if err != nil {
		return Plan{}, err
	}
	plan = Plan{Ranges: offsetrange.Split(ranges, q.MinPartitions, q.MaxRecordsPerPartition), End: offsetrange.Positions{}, Gaps: gaps, ExpiredStarts: expired}
	for _, r := range ranges {
		plan.End[r.TopicPartition] = r.End()
	}
	if plan.Types, err = pipeline.Survey(ctx, s.pool, plan.Ranges, q.Options); err != nil {
		return Plan{}, err
	}
	return plan, nil
}
