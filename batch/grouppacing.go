package batch

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// surveyedAhead is how many offsets a group's first types are learnt from.
const surveyedAhead = 100_000

// takePaced plans a group's next micro-batch, and starts to time it.
func (s *Stream) takePaced(ctx context.Context) (Plan, error) {
	pacer := &s.share.pacer
	limit := s.trigger.MaxOffsets
	if limit == 0 {
		limit = pacer.limit
		s.trigger.cutShort = s.backlog.size() > limit
	}
	if s.trigger.cutShort && s.state.Types.IsZero() {
		if err := s.surveyAhead(ctx); err != nil {
			return Plan{}, err
		}
	}
	plan := s.backlog.take(limit)
	pacer.opened(time.Now(), plan)
	return plan, nil
}

// surveyAhead keeps the smallness of the first micro-batch from deciding the types.
func (s *Stream) surveyAhead(ctx context.Context) error {
	var ranges []offsetrange.Range
	for _, tp := range s.backlog.starts.Partitions() {
		if r := s.backlog.waiting(tp); r.Size() > 0 {
			ranges = append(ranges, r)
		}
	}
	types, err := s.source.survey(ctx, planning.Limit(ranges, surveyedAhead), s.typedOptions(), 0)
	if err != nil {
		return err
	}
	s.state.Types = types
	return nil
}
