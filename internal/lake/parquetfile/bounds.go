package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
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
)

// maxBoundBytes keeps documents out of the footer.
const maxBoundBytes = 128

// bounds is the least and the greatest value of a column chunk, as the footer has them.
type bounds struct {
	least, greatest []byte
	known           bool
	// spoilt says that some value has no place between bounds. Engines sort NaN
	// last, and would prune a chunk whose bounds left it out.
	spoilt bool
}

// cover widens the bounds to plainly encoded values.
func (b *bounds) cover(by order, plain []byte) {
	if len(plain) == 0 || b.spoilt {
		return
	}
	switch by {
	case int32Order:
		coverNumbers(b, arrow.GetData[int32](plain))
	case int64Order:
		coverNumbers(b, arrow.GetData[int64](plain))
	case floatOrder:
		coverNumbers(b, arrow.GetData[float32](plain))
	case doubleOrder:
		coverNumbers(b, arrow.GetData[float64](plain))
	case textOrder:
		b.coverTexts(plain)
	case unordered:
	}
}

func coverNumbers[T int32 | int64 | float32 | float64](b *bounds, values []T) {
	least, greatest := slices.Min(values), slices.Max(values) // NaN if any value is
	if b.known {
		least, greatest = min(least, arrow.GetData[T](b.least)[0]), max(greatest, arrow.GetData[T](b.greatest)[0])
	}
	// Parquet wants a bound of zero to take in both of its signs.
	if least == 0 {
		least = T(math.Copysign(0, -1))
	}
	if greatest == 0 {
		greatest = 0
	}
	b.least, b.greatest = arrow.GetBytes([]T{least}), arrow.GetBytes([]T{greatest})
	b.known, b.spoilt = true, math.IsNaN(float64(least))
}

func (b *bounds) coverTexts(plain []byte) {
	least, greatest := b.least, b.greatest
	for len(plain) > 0 {
		end := 4 + int(binary.LittleEndian.Uint32(plain))
		switch value := plain[4:end]; {
		case !b.known:
			least, greatest, b.known = value, value, true
		case bytes.Compare(value, greatest) > 0:
			greatest = value
		case bytes.Compare(value, least) < 0:
			least = value
		}
		plain = plain[end:]
	}
	b.spoilt = max(len(least), len(greatest)) > maxBoundBytes
	if !b.spoilt {
		b.least, b.greatest = bytes.Clone(least), bytes.Clone(greatest)
	}
}
