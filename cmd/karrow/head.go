package main

import (
	"context"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
)

// leastSurveyed is how many records a schema is learnt from, however few are wanted.
const leastSurveyed = 10_000

// readHead is Read for a caller who stops after limit rows. It learns types from
// the first records alone, so that a look at a large topic does not read all of it.
func readHead(ctx context.Context, source *batch.Source, query batch.Query, limit *int64) (*batch.Rows, error) {
	_, keyLearns := query.Convert.Key.(converter.Learner)
	_, valueLearns := query.Convert.Value.(converter.Learner)
	// Under Skip, there is no telling how many records make up the rows.
	if limit == nil || !keyLearns && !valueLearns || query.Convert.OnBadRecord == converter.Skip {
		return source.Read(ctx, query)
	}
	counting := query
	counting.Convert = converter.Options{Columns: []string{"offset"}}
	rows, err := source.Read(ctx, counting)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for left := max(*limit, leastSurveyed); left > 0 && rows.Next(); {
		left -= rows.Record().NumRows()
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}

	head, reached := rows.Plan(), rows.Positions()
	head.Ranges = nil
	for _, r := range rows.Plan().Ranges {
		if end := reached[r.TopicPartition]; end.Offset < r.Until {
			r.Until, r.UntilEpoch = end.Offset, end.Epoch
		}
		if r.From < r.Until {
			head.Ranges = append(head.Ranges, r)
		}
	}
	return source.ReadPlan(ctx, head, query.Options)
}
