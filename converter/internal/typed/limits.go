package typed

import (
	"errors"
	"fmt"
)

const (
	// MaxDepth is how deeply a type or a record may nest. Arrow's IPC format
	// allows 64 levels, of which a map takes two.
	MaxDepth = 60
	// MaxTypedDepth is how deeply a type that karrow chooses may nest, so that it
	// suits IPC even if every level is a map.
	MaxTypedDepth = MaxDepth / 2
	// MaxColumns is how many columns a type may have, nested ones included.
	MaxColumns = 10_000

	allowanceRows   = 64
	maxAllowance    = 256 << 10
	expansionFactor = 1024
	maxExpansion    = 256 << 20
)

// The refusals at each limit.
var (
	ErrTooDeep       = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	ErrTooWide       = fmt.Errorf("more than %d columns", MaxColumns)
	ErrTooLarge      = fmt.Errorf("the record would decode to over %d times its size, or to over %d MiB", expansionFactor, maxExpansion>>20)
	ErrBatchTooLarge = errors.New("a decoded column of one batch exceeds 2 GiB; use smaller batches")
)

// ColumnCount keeps a type within the limits while it is built.
type ColumnCount int

// Add takes note of one more column, nested depth levels deep.
func (c *ColumnCount) Add(depth int) error {
	*c++
	switch {
	case depth > MaxDepth:
		return ErrTooDeep
	case *c > MaxColumns:
		return ErrTooWide
	}
	return nil
}

// Budget is how many bytes of list and map elements one record may still decode
// to. It stops a small record from filling memory with empty elements.
type Budget int64

// Allowance is what even the smallest record may decode to: a few rows of every
// column. A fixed amount would either refuse sparse records of a wide type, or let
// a batch of tiny records fill memory.
func (c *Column) Allowance() Budget {
	allowance := Budget(allowanceRows * (4 + c.Width))
	for _, child := range c.Children {
		allowance += child.Allowance()
		if allowance >= maxAllowance {
			break
		}
	}
	return min(allowance, maxAllowance)
}

// For turns an allowance into the budget of a record of the given size.
func (b Budget) For(payloadSize int) Budget {
	return min(b+expansionFactor*Budget(payloadSize), maxExpansion)
}

// Spend pays for count rows of element. If it reports false, the record is
// refused with [ErrTooLarge].
func (b *Budget) Spend(count int64, element *Column) bool {
	if uint64(count) > maxExpansion {
		return false
	}
	*b -= Budget(count * int64(element.Weight))
	return *b >= 0
}
