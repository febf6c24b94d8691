package karrowio

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/offsetrange"
)

// surveyed spreads ranges over the workers, and gives what they find as a side input.
func surveyed(s beam.Scope, j job, ranges beam.PCollection) beam.SideInput {
	return beam.SideInput{Input: beam.ParDo(s, &surveyFn{Job: j}, beam.Reshuffle(s, ranges))}
}

// shareSurvey takes one range for each partition, and emits their first offsets in pieces. A limit of 0 is none.
func (j *job) shareSurvey(ranges []offsetrange.Range, limit int64, emit func(offsetrange.Range)) {
	var firsts []offsetrange.Range
	for _, r := range ranges {
		if limit > 0 && r.Size() > limit {
			r.Until = r.From + limit
		}
		firsts = append(firsts, r)
	}
	for _, piece := range offsetrange.Split(firsts, j.query.MinPartitions, j.pieceOffsets()) {
		emit(piece)
	}
}

type surveyFn struct{ Job job }

func (fn *surveyFn) Setup(ctx context.Context) error { return fn.Job.setup(ctx) }

func (fn *surveyFn) Teardown() { fn.Job.teardown() }

func (fn *surveyFn) ProcessElement(ctx context.Context, r offsetrange.Range) (pipeline.Findings, error) {
	return pipeline.SurveyPart(ctx, fn.Job.source.Pool(), r, fn.Job.query.Options)
}
