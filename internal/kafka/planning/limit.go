package planning

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/karrow-go/karrow/offsetrange"
)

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
