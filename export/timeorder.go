package export

import (
	"context"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// timeOrder advances all partitions together, a few folders at a time. Read one
// after the other, each would leave a piece in every folder. It only serves the
// sizes of files: rows that are stamped out of order still find their folders.
type timeOrder struct {
	client *kclient.Client
	clock  *clock
	// goal is how many offsets a slice should have.
	goal int64
	// The last slice ended where the period at begins, and was about span periods long.
	at, span int64
}

func newTimeOrder(client *kclient.Client, c *clock, memory int64, partitions int) *timeOrder {
	const bytesPerRow, rowsPerPartition = 1024, 256
	return &timeOrder{client: client, clock: c, goal: max(memory/bytesPerRow, rowsPerPartition*int64(partitions)), span: 1}
}

// next gives the first slice of ranges. It ends where a folder does, and is never empty.
func (o *timeOrder) next(ctx context.Context, ranges []offsetrange.Range) ([]offsetrange.Range, error) {
	if size(ranges) <= 2*o.goal {
		return ranges, nil
	}
	before := map[int64][]offsetrange.Range{}
	end, found, err := o.search(o.clock.periodOf(time.Now().Unix())+1, func(period int64) (_ int64, err error) {
		before[period], err = o.cut(ctx, ranges, o.clock.startOf(period))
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

// cut ends each range at its first record stamped at or after t.
func (o *timeOrder) cut(ctx context.Context, ranges []offsetrange.Range, t time.Time) ([]offsetrange.Range, error) {
	times := make(map[offsetrange.TopicPartition]time.Time, len(ranges))
	for _, r := range ranges {
		times[r.TopicPartition] = t
	}
	offsets, err := o.client.OffsetsAt(ctx, times)
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		if offset, ok := offsets[r.TopicPartition]; ok && offset != offsetrange.Latest {
			ranges[i].Until = min(r.Until, offset)
		}
	}
	return slices.DeleteFunc(ranges, func(r offsetrange.Range) bool { return r.Size() == 0 }), err
}

func size(ranges []offsetrange.Range) int64 { return batch.Plan{Ranges: ranges}.Offsets() }
