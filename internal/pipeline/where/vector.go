package where

import (
	"math/big"

	"github.com/apache/arrow/go/v17/arrow"
)

// vector is an operand's values in some rows. It never changes once it is made.
// Besides nulls, it has the one slice that suits its kind. A null's value is arbitrary.
type vector struct {
	nulls  []bool
	bools  []bool
	floats []float64
	texts  []string
	// An exact number, or a time in seconds, times ten to its type's scale. If one of
	// them needs more than 64 bits, wide has them all.
	ints []int64
	wide []*big.Int
	// A nested value is a row of source, or -1 for null.
	source arrow.Array
	rows   []int32
}

func (v vector) len() int { return len(v.nulls) }

// first shortens a vector that is not nested.
func (v vector) first(rows int) vector {
	return vector{
		nulls: v.nulls[:rows], bools: head(v.bools, rows), floats: head(v.floats, rows),
		texts: head(v.texts, rows), ints: head(v.ints, rows), wide: head(v.wide, rows),
	}
}

func head[T any](values []T, length int) []T { return values[:min(len(values), length)] }

// frame is the rows in hand, and the memory for their vectors.
type frame struct {
	record arrow.Record
	rows   []int32

	bools   slab[bool]
	indexes slab[int32]
	ints    slab[int64]
	floats  slab[float64]
	texts   slab[string]
}

// start ends the life of all vectors.
func (f *frame) start(record arrow.Record, from, length int) {
	f.bools.reset()
	f.indexes.reset()
	f.ints.reset()
	f.floats.reset()
	f.texts.reset()
	f.record, f.rows = record, f.indexes.take(length)
	for i := range f.rows {
		f.rows[i] = int32(from + i)
	}
}

// slab hands out zeroed slices.
type slab[T any] struct{ used []T }

func (s *slab[T]) take(length int) []T {
	if s.used == nil || len(s.used)+length > cap(s.used) {
		s.used = make([]T, 0, max(2*cap(s.used), length))
	}
	from := len(s.used)
	s.used = s.used[:from+length]
	return s.used[from:len(s.used):len(s.used)]
}

func (s *slab[T]) reset() {
	clear(s.used)
	s.used = s.used[:0]
}

func (s *slab[T]) repeat(value T, length int) []T {
	values := s.take(length)
	for i := range values {
		values[i] = value
	}
	return values
}

// bit lets logic do without branches, which random data would have mispredicted.
func bit(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (f *frame) eitherNull(a, b vector) []bool {
	nulls := f.bools.take(a.len())
	for i := range nulls {
		nulls[i] = bit(a.nulls[i])|bit(b.nulls[i]) != 0
	}
	return nulls
}

// allNull serves as a vector of any kind.
func (f *frame) allNull(length int) vector {
	return vector{
		nulls: f.bools.repeat(true, length), bools: f.bools.take(length), ints: f.ints.take(length),
		floats: f.floats.take(length), texts: f.texts.take(length),
	}
}

// gather gives those rows of a vector that is not nested.
func (f *frame) gather(v vector, rows []int32) vector {
	return vector{
		nulls: gathered(&f.bools, v.nulls, rows), bools: gathered(&f.bools, v.bools, rows),
		floats: gathered(&f.floats, v.floats, rows), texts: gathered(&f.texts, v.texts, rows),
		ints: gathered(&f.ints, v.ints, rows), wide: gathered(new(slab[*big.Int]), v.wide, rows),
	}
}

func gathered[T any](memory *slab[T], values []T, rows []int32) []T {
	if values == nil {
		return nil
	}
	result := memory.take(len(rows))
	for i, row := range rows {
		result[i] = values[row]
	}
	return result
}
