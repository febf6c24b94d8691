package export

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/internal/sleep"
	"github.com/karrow-go/karrow/offsetrange"
)

// The bounds on how often Follow asks for new records.
const minPause, maxPause = 10 * time.Millisecond, time.Second

// exportNew exports what lies beyond the writer's positions: once, or with Follow
// until the context ends.
func (w *writer) exportNew(ctx context.Context, selection offsetrange.Selection) error {
	q := w.query
	q.Topics = selection
	for {
		began := time.Now()
		q.Convert.Types = w.types
		plan, err := w.source.PlanFrom(ctx, q, w.reached)
		if err == nil {
			err = w.adopt(plan)
		}
		if err != nil {
			return err
		}
		switch whole, err := w.export(ctx, plan.Ranges); {
		case err != nil, whole && !w.options.Follow:
			return err
		case whole:
			if err := w.rest(ctx, began.Add(min(max(w.options.Interval/4, minPause), maxPause))); err != nil {
				return err
			}
		}
	}
}

// rest waits until the next look at the topics, and commits if the timer runs out before.
func (w *writer) rest(ctx context.Context, until time.Time) error {
	if w.pending() && w.deadline().Before(until) || w.due(afterBatch) {
		if !w.due(afterBatch) {
			sleep.For(ctx, time.Until(w.deadline()))
		}
		if err := w.flush(); err != nil {
			return err
		}
	}
	if w.files == nil && time.Now().After(w.nextSweep) {
		if err := w.flush(); err != nil {
			return err
		}
		return errSweepDue
	}
	if sleep.For(ctx, time.Until(until)); ctx.Err() != nil {
		return ctx.Err()
	}
	return w.settle(false)
}
