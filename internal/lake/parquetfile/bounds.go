package parquetfile

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// order is how a column's values compare. Bounds are written only for the orders
// on which all readers agree.
type order int

const (
	unordered order = iota
	int32Order
	int64Order
	floatOrder
	doubleOrder
	textOrder
	// signedOrder is for numbers of one width, whose most significant byte comes first.
	signedOrder
)

// maxBoundBytes keeps documents out of the footer.
const maxBoundBytes = 128

// bounds is the least and the greatest of some values, as the footer has them.
type bounds struct {
	// Text is cut behind maxBoundBytes+1, which keeps its order against all that is shorter.
	least, greatest string
	known           bool
	// spoilt says that some value has no place between bounds. Engines sort NaN
	// last, and would prune a chunk whose bounds left it out.
	spoilt bool
}

func (b *bounds) usable() bool {
	return b.known && !b.spoilt && max(len(b.least), len(b.greatest)) <= maxBoundBytes
}

func boundsOf(by order, v *values) bounds {
	if v.count() == 0 {
		return bounds{}
	}
	switch by {
	case int32Order:
		return numberBounds(arrow.GetData[int32](v.data))
	case int64Order:
		return numberBounds(arrow.GetData[int64](v.data))
	case floatOrder:
		return numberBounds(arrow.GetData[float32](v.data))
	case doubleOrder:
		return numberBounds(arrow.GetData[float64](v.data))
	case textOrder:
		return textBounds(v)
	case signedOrder:
		return signedBounds(v)
	case unordered:
	}
	return bounds{}
}

// cover widens the bounds to others.
func (b *bounds) cover(by order, other bounds) {
	switch {
	case !other.known:
	case !b.known:
		*b = other
	case by == textOrder:
		b.least, b.greatest = min(b.least, other.least), max(b.greatest, other.greatest)
	default:
		*b = boundsOf(by, &values{data: buffer(b.least + b.greatest + other.least + other.greatest), width: len(b.least)})
	}
}

type number interface {
	int32 | int64 | float32 | float64
}

// extremes are NaN if any number is.
func extremes[T number](numbers []T) (least, greatest T) {
	least, greatest = numbers[0], numbers[0]
	for _, n := range numbers {
		if inside := n >= least && n <= greatest; !inside {
			least, greatest = min(least, n), max(greatest, n)
		}
	}
	return least, greatest
}

func numberBounds[T number](numbers []T) bounds {
	least, greatest := extremes(numbers)
	// Parquet wants a bound of zero to take in both of its signs.
	if least == 0 {
		least = T(math.Copysign(0, -1))
	}
	if greatest == 0 {
		greatest = 0
	}
	return bounds{
		least: string(arrow.GetBytes([]T{least})), greatest: string(arrow.GetBytes([]T{greatest})),
		known: true, spoilt: math.IsNaN(float64(least)),
	}
}

func signedBounds(v *values) bounds {
	isLess := func(a, b []byte) bool { return int8(a[0]) < int8(b[0]) || a[0] == b[0] && bytes.Compare(a, b) < 0 }
	least, greatest := v.data[:v.width], v.data[:v.width]
	for number := range slices.Chunk(v.data, v.width) {
		if isLess(number, least) {
			least = number
		} else if isLess(greatest, number) {
			greatest = number
		}
	}
	return bounds{least: string(least), greatest: string(greatest), known: true}
}

// textBounds settles most values by their first eight bytes.
func textBounds(v *values) bounds {
	prefixOf := func(text []byte) uint64 { return bits.ReverseBytes64(firstWord(text)) }
	least, greatest := v.at(0), v.at(0)
	low, high := prefixOf(least), prefixOf(least)
	start := uint32(0)
	for _, end := range v.endOffsets() {
		text := v.data[start:end]
		switch prefix := prefixOf(text); {
		case prefix >= high && bytes.Compare(text, greatest) > 0:
			greatest, high = text, prefix
		case prefix <= low && bytes.Compare(text, least) < 0:
			least, low = text, prefix
		}
		start = end
	}
	cut := func(text []byte) string { return string(text[:min(len(text), maxBoundBytes+1)]) }
	return bounds{least: cut(least), greatest: cut(greatest), known: true}
}
