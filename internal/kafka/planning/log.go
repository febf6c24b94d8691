package planning

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// ErrLogChanged says that a log no longer holds what it was seen to hold. It is a
// reason to look at it again.
var ErrLogChanged = errors.New("the log does not match the range")

// Log is what a partition's leader holds at one moment.
type Log struct {
	TopicID offsetrange.TopicID
	// Epoch is the leader's epoch.
	Epoch offsetrange.Epoch
	// Start is the earliest offset.
	Start int64
	// End is the latest offset: under read_committed, the first offset of the
	// oldest open transaction if there is one, and otherwise HighWatermark.
	End int64
	// HighWatermark is the end of the replicated log.
	HighWatermark int64
}

// Clip resolves the placeholders of r, and divides it into the part that the
// log still holds and the gaps on either side.
//
// The records of a re-created topic are not those that a range of the old one
// meant, so only a range that ends at [offsetrange.Latest] goes on to read them.
func (l Log) Clip(r offsetrange.Range) (offsetrange.Range, []offsetrange.Gap) {
	var gaps []offsetrange.Gap
	lose := func(from, until int64, cause offsetrange.Cause) {
		gaps = append(gaps, offsetrange.Gap{TopicPartition: r.TopicPartition, From: from, Until: until, Cause: cause})
	}

	if Conflict(r.TopicID, l.TopicID) {
		if r.Until != offsetrange.Latest {
			return Lose(r, offsetrange.TopicReplaced)
		}
		lose(max(r.From, 0), offsetrange.Latest, offsetrange.TopicReplaced)
		r.From, r.FromEpoch = 0, offsetrange.Epoch{}
	}
	r.TopicID = l.TopicID

	if r.From == offsetrange.Earliest {
		r.From = l.Start
		if r.Until != offsetrange.Latest {
			r.From = min(r.From, r.Until)
		}
	}
	if r.Until == offsetrange.Latest {
		if r.From > l.HighWatermark {
			lose(l.HighWatermark, r.From, offsetrange.PastLogEnd)
			r.From, r.FromEpoch = l.End, offsetrange.Epoch{}
		}
		r.Until = max(l.End, r.From)
	}
	if r.From < l.Start && r.From < r.Until {
		survivor := min(l.Start, r.Until)
		lose(r.From, survivor, offsetrange.RecordsDeleted)
		r.From, r.FromEpoch = survivor, offsetrange.Epoch{}
	}
	if r.Until > l.HighWatermark && r.From < r.Until {
		end := max(l.HighWatermark, r.From)
		lose(end, r.Until, offsetrange.PastLogEnd)
		r.Until = end
	}
	if r.UntilEpoch.IsZero() {
		r.UntilEpoch = l.Epoch
	}
	return r, gaps
}

// Lose gives up all of r: it returns the empty range at r's end, and the gap.
func Lose(r offsetrange.Range, cause offsetrange.Cause) (offsetrange.Range, []offsetrange.Gap) {
	var gaps []offsetrange.Gap
	if r.From != r.Until {
		gaps = []offsetrange.Gap{{TopicPartition: r.TopicPartition, From: max(r.From, 0), Until: r.Until, Cause: cause}}
	}
	r.Until = max(r.From, r.Until, 0)
	r.From, r.FromEpoch = r.Until, r.UntilEpoch
	return r, gaps
}

// Conflict reports whether both IDs are known and name different topics.
func Conflict(id, other offsetrange.TopicID) bool {
	return !id.IsZero() && !other.IsZero() && id != other
}

// Millis gives the first Kafka timestamp that is not before t.
func Millis(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// Limit shortens resolved ranges to exactly limit offsets in all, if they have
// more. Each gets a share in proportion to its size, and at least one offset.
// If there are more ranges than that, the first ones get one each, so callers
// should rotate the order. Empty ranges are dropped; a limit of 0 is none.
func Limit(ranges []offsetrange.Range, limit int64) []offsetrange.Range {
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r offsetrange.Range) bool { return r.Size() == 0 })
	if limit > 0 && int64(len(ranges)) > limit {
		ranges = ranges[:limit]
	}
	var total uint64
	for _, r := range ranges {
		total += uint64(r.Size())
	}
	if limit <= 0 || total <= uint64(limit) {
		return ranges
	}

	type portion struct {
		index    int
		offsets  int64
		fraction uint64
	}
	portions := make([]portion, len(ranges))
	left := limit
	for i, r := range ranges {
		high, low := bits.Mul64(uint64(limit), uint64(r.Size()))
		whole, fraction := bits.Div64(high, low, total)
		if whole == 0 {
			whole, fraction = 1, 0
		}
		portions[i], left = portion{i, int64(whole), fraction}, left-int64(whole)
	}
	// What rounding down left over goes to the largest fractions. What the
	// guaranteed offsets overdrew comes from the largest shares.
	slices.SortStableFunc(portions, func(a, b portion) int {
		if left < 0 {
			return cmp.Compare(b.offsets, a.offsets)
		}
		return cmp.Compare(b.fraction, a.fraction)
	})
	for _, p := range portions {
		correction := max(min(left, 1), 1-p.offsets)
		left -= correction
		ranges[p.index].Until = ranges[p.index].From + p.offsets + correction
	}
	return ranges
}
