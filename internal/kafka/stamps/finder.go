// Package stamps turns times, and counts of records, into offsets. Kafka's time index
// only says where to begin: the answer comes from the records that a read would deliver.
package stamps

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Finder searches logs as they were at one moment. An error that matches
// [planning.ErrLogChanged] says that they are no longer so.
type Finder struct {
	Client        *kclient.Client
	Logs          map[offsetrange.TopicPartition]planning.Log
	MaxBatchBytes int
	// Patience is how long a partition may give nothing.
	Patience time.Duration
	// Wait waits for an open transaction that holds back records stamped before the time.
	Wait bool
}

// Found is where a time falls in a log.
type Found struct {
	// Record is nil if the time is after all that can be read.
	Record *Record
	// End is how far the log can be read: further than before, after a wait.
	End int64
	// HeldBack says that the answer depends on an open transaction. A start will not be before Earliest.
	HeldBack bool
	Earliest int64
	// Expired says of a start that the log has lost records, and has no older one left.
	Expired bool
	// Stray says of an end that Record is stamped far ahead of our clock, or of Contradiction,
	// which follows it but is stamped before the time.
	Stray         bool
	Contradiction *Record
}

// Starts finds each partition's first record stamped at or after its time.
func (f Finder) Starts(ctx context.Context, times byPartition[time.Time]) (byPartition[Found], error) {
	limits, beginnings := millis(times), byPartition[int64]{}
	for tp := range times {
		if f.Logs[tp].Start > 0 {
			beginnings[tp] = leastRealStamp
		}
	}
	oldest, err := f.Client.Hints(ctx, beginnings)
	if err != nil {
		return nil, err
	}
	return f.search(ctx, limits, func(ctx context.Context, s scanner, bound kclient.Listed) (Found, error) {
		r := &first{limit: limits[s.partition]}
		found, err := s.find(ctx, bound.Offset, r, passed{limit: r.limit})
		if err == nil && found.HeldBack {
			found.Earliest, err = s.earliestHeldBack(ctx, bound.Offset, r.limit)
		}
		oldest := oldest[s.partition].Stamp
		olderIsLeft := r.passedEarlier || leastRealStamp <= oldest && oldest < r.limit
		if err != nil || s.log.Start == 0 || olderIsLeft || found.HeldBack {
			return found, err
		}
		before := &first{limit: leastRealStamp}
		err = s.scan(ctx, s.log.Start, min(bound.Offset, s.log.End), before)
		found.Expired = before.found == nil
		return found, err
	})
}

// earliestHeldBack is where a time falls unless that record is aborted.
func (s scanner) earliestHeldBack(ctx context.Context, from, limit int64) (int64, error) {
	r := &first{limit: limit}
	s.uncommitted = true
	err := s.scan(ctx, max(from, s.log.End), s.log.HighWatermark, r)
	return cmp.Or(r.found, &Record{Offset: s.log.HighWatermark}).Offset, err
}

// Ends is Starts for the other end of a window.
func (f Finder) Ends(ctx context.Context, times byPartition[time.Time]) (byPartition[Found], error) {
	limits := millis(times)
	return f.search(ctx, limits, func(ctx context.Context, s scanner, bound kclient.Listed) (Found, error) {
		r := &first{limit: limits[s.partition], watchful: true}
		found, err := s.find(ctx, bound.Offset, r, passed{limit: r.limit})
		future := r.found != nil && r.found.Stamp > time.Now().Add(ClockSkew).UnixMilli()
		found.Stray, found.Contradiction = future || r.contradiction != nil, r.contradiction
		return found, err
	})
}

// Cuts is Starts for a caller who can do with a marker or an aborted record, if
// that is stamped within slack after the time. Most logs then need no fetch.
func (f Finder) Cuts(ctx context.Context, times byPartition[time.Time], slack time.Duration) (byPartition[Found], error) {
	limits := millis(times)
	return f.search(ctx, limits, func(ctx context.Context, s scanner, bound kclient.Listed) (Found, error) {
		r := &first{limit: limits[s.partition]}
		inLog := s.log.Start <= bound.Offset && bound.Offset < s.log.End
		if inLog && bound.Stamp >= 0 && bound.Stamp-r.limit < slack.Milliseconds() {
			return Found{Record: (*Record)(&bound), End: s.log.End}, nil
		}
		return s.find(ctx, bound.Offset, r, passed{limit: r.limit})
	})
}

// ExactEnds finds where each log has passed its window's end by lateness for good.
func (f Finder) ExactEnds(ctx context.Context, windows byPartition[offsetrange.TimeWindow], lateness time.Duration) (byPartition[Found], error) {
	limits := byPartition[int64]{}
	for tp, window := range windows {
		limits[tp] = planning.Millis(window.Until.Add(lateness))
	}
	return f.search(ctx, limits, func(ctx context.Context, s scanner, bound kclient.Listed) (Found, error) {
		const predecessor = 2 // offsets back, as a marker may lie between
		window := windows[s.partition]
		r := passed{limit: limits[s.partition], margin: lateness.Milliseconds()}
		r.shortfall = r.limit - planning.Millis(cmp.Or(window.From, window.Until)) // until a predecessor shows
		if bound.Offset < s.log.End {
			bound.Offset -= predecessor
		}
		return s.find(ctx, bound.Offset, new(r), r)
	})
}

// LogEnds is ExactEnds for any lateness. It looks only at what an open transaction holds back.
func (f Finder) LogEnds(ctx context.Context, times byPartition[time.Time]) (byPartition[Found], error) {
	return each(ctx, f, millis(times), itself, func(ctx context.Context, s scanner, limit int64) (Found, error) {
		r := passed{limit: limit, margin: never}
		return s.find(ctx, s.log.End, new(r), r)
	})
}

// Edges finds the first and the last record of each range. Both are nil if it has none.
func (f Finder) Edges(ctx context.Context, ranges []offsetrange.Range) (map[int][2]*Record, error) {
	numbered := maps.Collect(slices.All(ranges))
	partition := func(i int) offsetrange.TopicPartition { return ranges[i].TopicPartition }
	return each(ctx, f, numbered, partition, func(ctx context.Context, s scanner, r offsetrange.Range) (edges [2]*Record, err error) {
		head, tail, until := &first{limit: math.MinInt64}, &last{}, min(r.Until, s.log.End)
		err = s.scan(ctx, max(r.From, s.log.Start), until, head)
		for step := int64(2); err == nil && head.found != nil && tail.found == nil && until > head.found.Offset; step *= 8 {
			from := max(until-step, head.found.Offset)
			err = s.scan(ctx, from, until, tail)
			until = from
		}
		return [2]*Record{head.found, tail.found}, err
	})
}

func (f Finder) search(
	ctx context.Context, limits byPartition[int64], work func(context.Context, scanner, kclient.Listed) (Found, error),
) (byPartition[Found], error) {
	bounds, err := f.lowerBounds(ctx, limits)
	if err != nil {
		return nil, err
	}
	return each(ctx, f, bounds, itself, work)
}

// find applies a rule from an offset on. If the readable log does not settle it,
// heldBack judges whether an open transaction has records that could change its pick.
func (s scanner) find(ctx context.Context, from int64, r boundary, heldBack passed) (Found, error) {
	found := Found{End: s.log.End}
	err := s.scan(ctx, max(from, s.log.Start), s.log.End, r)
	if _, final := r.pick(); err == nil && !final {
		judge, peeker := &untilBroken{heldBack}, s
		peeker.uncommitted = true
		err = peeker.scan(ctx, s.log.End, s.log.HighWatermark, judge)
		found.HeldBack = judge.broken
	}
	if err == nil && found.HeldBack && s.Wait {
		found.HeldBack, found.End = false, s.log.HighWatermark
		err = s.scan(ctx, s.log.End, s.log.HighWatermark, r)
	}
	found.Record, _ = r.pick()
	return found, err
}

func millis(times byPartition[time.Time]) byPartition[int64] {
	limits := make(byPartition[int64], len(times))
	for tp, t := range times {
		limits[tp] = max(planning.Millis(t), 0)
	}
	return limits
}

func itself(tp offsetrange.TopicPartition) offsetrange.TopicPartition { return tp }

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
