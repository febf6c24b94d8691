package stamps

import (
	"context"
	"fmt"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// CountBack finds, for each range, the offset from which on it has count records, or
// [offsetrange.Earliest] if the log has fewer. It looks only at a range's end and window.
func (f Finder) CountBack(ctx context.Context, ranges byPartition[offsetrange.Range], count int64) (byPartition[int64], error) {
	return each(ctx, f, ranges, itself, func(ctx context.Context, s scanner, r offsetrange.Range) (int64, error) {
		end := min(r.Until, s.log.End)
		switch {
		case r.Until == offsetrange.Latest:
			end = s.log.End
		case s.Wait:
			end = min(r.Until, s.log.HighWatermark)
		}
		if count == 0 {
			return end, nil
		}
		return s.countBack(ctx, end, count, r.Window)
	})
}

// countBack counts stretches of the log, each before the last, until they have enough
// records. The first is all that it takes where every offset has one.
func (s scanner) countBack(ctx context.Context, end, count int64, window offsetrange.TimeWindow) (int64, error) {
	for until, wanted, size := end, count, count; until > s.log.Start; {
		from := until - min(size, until-s.log.Start)
		stretch := &tally{window: window}
		if err := s.scan(ctx, from, until, stretch); err != nil {
			return 0, err
		}
		if stretch.count == wanted {
			return stretch.picked, nil
		}
		if stretch.count > wanted {
			again := &tally{window: window, skip: stretch.count - wanted}
			err := s.scan(ctx, from, until, again)
			if err == nil && again.count != stretch.count { // compacted meanwhile
				err = fmt.Errorf("%v: %w", s.partition, planning.ErrLogChanged)
			}
			return again.picked, err
		}
		until, wanted = from, wanted-stretch.count
		size = nextStretch(end-until, count-wanted, wanted)
	}
	return offsetrange.Earliest, nil
}

// nextStretch guesses how many offsets hold the wanted records, from how many those
// scanned had. It aims a little long, as a stretch costs a round trip.
func nextStretch(scanned, found, wanted int64) int64 {
	const least, most, margin, fastestGrowth = 64, 1 << 62, 1.25, 4
	size := fastestGrowth * float64(scanned)
	if found > 0 {
		size = min(size, margin*float64(wanted)*float64(scanned)/float64(found))
	}
	// Growing by a share of what is scanned crosses a long hole in few steps.
	return int64(min(max(size, float64(scanned)/16, least), most))
}

// tally counts the records in a window, and picks the offset of the one that follows skip others.
type tally struct {
	window        offsetrange.TimeWindow
	skip          int64
	count, picked int64
}

func (t *tally) see(r Record) {
	if until := t.window.Until; !until.IsZero() && (r.Stamp < 0 || r.Stamp >= planning.Millis(until)) {
		return
	}
	if t.count == t.skip {
		t.picked = r.Offset
	}
	t.count++
}

func (*tally) satisfied() bool { return false }
