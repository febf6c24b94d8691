package export

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/stamps"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// timeOrder advances all partitions together, a few folders at a time. Read one
// after the other, each would leave a piece in every folder. It only serves the
// sizes of files: rows that are stamped out of order still find their folders.
type timeOrder struct {
	finder stamps.Finder
	clock  *lake.Clock // nil without folders by time
	// goal is how many offsets a slice should have.
	goal int64
	// The last slice ended where the period at begins, and was about span periods long.
	at, span int64
}

func (r *run) newTimeOrder(ranges []offsetrange.Range) *timeOrder {
	const bytesPerRow, rowsPerPartition = 1024, 256
	o := &timeOrder{finder: r.session.Finder(r.query.PollTimeout), goal: max(r.options.Memory/bytesPerRow, rowsPerPartition*int64(len(ranges))), span: 1}
	o.clock = r.layout.Clock()
	return o
}

func (o *timeOrder) slices(ranges []offsetrange.Range) bool {
	return o.clock != nil && size(ranges) > 2*o.goal
}

// next gives the first slice of ranges. It ends where a folder does, and is never empty.
func (o *timeOrder) next(ctx context.Context, ranges []offsetrange.Range) ([]offsetrange.Range, error) {
	if !o.slices(ranges) {
		return ranges, nil
	}
	slice, err := o.slice(ctx, ranges)
	if errors.Is(err, planning.ErrLogChanged) { // reading them will tell what is lost
		return ranges, nil
	}
	return slice, err
}

func (o *timeOrder) slice(ctx context.Context, ranges []offsetrange.Range) ([]offsetrange.Range, error) {
	if o.at == 0 {
		if err := o.startAtOldest(ctx, ranges); err != nil {
			return nil, err
		}
	}
	before := map[int64][]offsetrange.Range{}
	end, found, err := o.search(o.clock.PeriodOf(time.Now().Unix())+1, func(period int64) (_ int64, err error) {
		before[period], err = o.cut(ctx, ranges, o.clock.StartOf(period))
		return size(before[period]), err
	})
	if !found {
		return ranges, err
	}
	o.at, o.span = end, min(end-o.at, 4*o.span)
	return before[end], nil
}

// search looks, by galloping and bisecting, for a period before which there are
// about goal offsets. It finds none if too few are stamped before the horizon.
func (o *timeOrder) search(horizon int64, offsetsBefore func(period int64) (int64, error)) (end int64, found bool, err error) {
	low, lowCount, high := o.at, int64(0), int64(0)
	for overshot := false; !overshot || high-low > 1; {
		period := low + (high-low)/2
		if !overshot {
			if low >= horizon {
				return 0, false, nil
			}
			period = min(low+max(o.span, 3*(low-o.at)), horizon)
		}
		switch count, err := offsetsBefore(period); {
		case err != nil:
			return 0, false, err
		case count < o.goal/2:
			low, lowCount = period, count
		case count > 2*o.goal:
			high, overshot = period, true
		default:
			return period, true, nil
		}
	}
	if lowCount > 0 {
		return low, true, nil
	}
	return high, true, nil // one folder is larger than a slice
}

// startAtOldest spares the search the years before the ranges' first records.
func (o *timeOrder) startAtOldest(ctx context.Context, ranges []offsetrange.Range) error {
	firsts, err := o.find(ctx, ranges, time.UnixMilli(0), math.MaxInt64)
	oldest := time.Now().UnixMilli()
	for _, first := range firsts {
		if first.Record != nil {
			oldest = min(oldest, first.Record.Stamp)
		}
	}
	o.at = o.clock.PeriodOf(oldest / 1000)
	return err
}

// cut ends each range at its first record stamped at or after t.
func (o *timeOrder) cut(ctx context.Context, ranges []offsetrange.Range, t time.Time) ([]offsetrange.Range, error) {
	cuts, err := o.find(ctx, ranges, t, o.clock.Period())
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		if cut := cuts[r.TopicPartition].Record; cut != nil {
			ranges[i].Until = cut.Offset
		}
	}
	return slices.DeleteFunc(ranges, func(r offsetrange.Range) bool { return r.Size() == 0 }), err
}

func (o *timeOrder) find(
	ctx context.Context, ranges []offsetrange.Range, t time.Time, slack time.Duration,
) (map[offsetrange.TopicPartition]stamps.Found, error) {
	times := make(map[offsetrange.TopicPartition]time.Time, len(ranges))
	o.finder.Logs = make(map[offsetrange.TopicPartition]planning.Log, len(ranges))
	for _, r := range ranges {
		times[r.TopicPartition] = t
		o.finder.Logs[r.TopicPartition] = planning.Log{TopicID: r.TopicID, Start: r.From, End: r.Until, HighWatermark: r.Until}
	}
	return o.finder.Cuts(ctx, times, slack)
}

func size(ranges []offsetrange.Range) int64 { return batch.Plan{Ranges: ranges}.Offsets() }
