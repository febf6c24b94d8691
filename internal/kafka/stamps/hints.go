package stamps

import (
	"context"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

type byPartition[V any] = map[offsetrange.TopicPartition]V

// lowerBounds finds, for each time, an offset before which no record is stamped
// that late. Its stamp is -1 unless Kafka gave it as the answer for that very time.
func (f Finder) lowerBounds(ctx context.Context, limits byPartition[int64]) (byPartition[kclient.Listed], error) {
	bounds, err := f.Client.Hints(ctx, limits)
	if err != nil {
		return nil, err
	}
	if len(bounds) < len(limits) {
		return nil, planning.ErrLogChanged
	}
	unanswered := maps.Clone(limits)
	maps.DeleteFunc(unanswered, func(tp offsetrange.TopicPartition, _ int64) bool { return bounds[tp].Offset >= 0 })
	newest, err := f.Client.Newest(ctx, slices.Collect(maps.Keys(unanswered)))
	if err != nil {
		return nil, err
	}
	for tp, limit := range unanswered {
		log := f.Logs[tp]
		entry, told := newest[tp]
		allEarlier := told && entry.Offset >= 0 && entry.Stamp < limit
		if allEarlier || log.Start == log.HighWatermark {
			bounds[tp] = kclient.Listed{Offset: log.HighWatermark, Stamp: -1}
			delete(unanswered, tp)
		}
	}
	return bounds, f.bisect(ctx, unanswered, bounds)
}

// bisect raises bounds for times that Kafka has no answer for. It may have stopped
// at a segment whose newest stamp is that of a deleted record or an emptied batch.
// Its answer for any earlier time is a lower bound too, and the latest is the best.
func (f Finder) bisect(ctx context.Context, unanswered byPartition[int64], bounds byPartition[kclient.Listed]) error {
	untried := byPartition[int64]{} // the times from this one up to the unanswered
	for len(unanswered) > 0 {
		middles := byPartition[int64]{}
		for tp, until := range unanswered {
			middles[tp] = untried[tp] + (until-untried[tp])/2
		}
		hints, err := f.Client.Hints(ctx, middles)
		if err != nil {
			return err
		}
		for tp, middle := range middles {
			if hint, told := hints[tp]; told && hint.Offset >= 0 {
				bounds[tp] = kclient.Listed{Offset: max(hint.Offset, bounds[tp].Offset), Stamp: -1}
				untried[tp] = min(max(hint.Stamp, middle), unanswered[tp]-1) + 1
			} else {
				unanswered[tp] = middle
			}
			if untried[tp] >= unanswered[tp] {
				delete(unanswered, tp)
			}
		}
	}
	return nil
}
