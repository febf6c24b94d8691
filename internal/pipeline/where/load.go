package where

import (
	"math"
	"math/big"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

const secondsInDay = 24 * 60 * 60

// load reads rows of an array, of which -1 is null, as a vector of its [typeOf].
func (f *frame) load(source arrow.Array, rows []int32) vector {
	if source.DataType().ID() == arrow.NULL {
		return f.allNull(len(rows))
	}
	rows = f.withoutNulls(source, rows)
	v := vector{nulls: f.bools.take(len(rows))}
	for i, row := range rows {
		v.nulls[i] = row < 0
	}
	switch a := source.(type) {
	case array.ExtensionArray:
		return f.load(a.Storage(), rows)
	case *array.Dictionary:
		indexes := f.indexes.repeat(-1, len(rows))
		return f.load(a.Dictionary(), read(indexes, rows, func(row int) int32 { return int32(a.GetValueIndex(row)) }))
	case *array.Boolean:
		v.bools = read(f.bools.take(len(rows)), rows, a.Value)
	case *array.Float32:
		v.floats = widen(f.floats.take(len(rows)), rows, a.Float32Values())
	case *array.Float64:
		v.floats = widen(f.floats.take(len(rows)), rows, a.Float64Values())
	case interface{ Value(int) string }:
		v.texts = read(f.texts.take(len(rows)), rows, a.Value)
	case interface{ Value(int) []byte }:
		v.texts = read(f.texts.take(len(rows)), rows, func(row int) string {
			bytes := a.Value(row)
			return unsafe.String(unsafe.SliceData(bytes), len(bytes))
		})
	default:
		v.source, v.rows = source, rows
		v.ints, v.wide = f.loadExact(source, rows)
	}
	return v
}

func (f *frame) withoutNulls(source arrow.Array, rows []int32) []int32 {
	if source.NullN() == 0 {
		return rows
	}
	valid := f.indexes.take(len(rows))
	for i, row := range rows {
		if row >= 0 && source.IsNull(int(row)) {
			row = -1
		}
		valid[i] = row
	}
	return valid
}

// loadExact gives nothing for an array that holds neither exact numbers nor times.
func (f *frame) loadExact(source arrow.Array, rows []int32) ([]int64, []*big.Int) {
	ints, data := f.ints.take(len(rows)), source.Data()
	switch source.DataType().ID() {
	case arrow.INT8:
		return widen(ints, rows, arrow.GetValues[int8](data, 1)), nil
	case arrow.INT16:
		return widen(ints, rows, arrow.GetValues[int16](data, 1)), nil
	case arrow.INT32, arrow.TIME32:
		return widen(ints, rows, arrow.GetValues[int32](data, 1)), nil
	case arrow.INT64, arrow.TIME64, arrow.DATE64, arrow.TIMESTAMP, arrow.DURATION:
		return widen(ints, rows, arrow.GetValues[int64](data, 1)), nil
	case arrow.UINT8:
		return widen(ints, rows, arrow.GetValues[uint8](data, 1)), nil
	case arrow.UINT16:
		return widen(ints, rows, arrow.GetValues[uint16](data, 1)), nil
	case arrow.UINT32:
		return widen(ints, rows, arrow.GetValues[uint32](data, 1)), nil
	case arrow.DATE32:
		for i, days := range widen(ints, rows, arrow.GetValues[int32](data, 1)) {
			ints[i] = days * secondsInDay
		}
		return ints, nil
	case arrow.UINT64:
		return narrow(ints, rows, arrow.GetValues[uint64](data, 1),
			func(n uint64) (int64, bool) { return int64(n), n <= math.MaxInt64 },
			func(n uint64) *big.Int { return new(big.Int).SetUint64(n) })
	case arrow.DECIMAL128:
		return narrow(ints, rows, arrow.GetValues[decimal128.Num](data, 1),
			func(n decimal128.Num) (int64, bool) {
				return int64(n.LowBits()), n.HighBits() == int64(n.LowBits())>>63
			},
			decimal128.Num.BigInt)
	case arrow.DECIMAL256:
		return narrow(ints, rows, arrow.GetValues[decimal256.Num](data, 1),
			func(n decimal256.Num) (int64, bool) {
				return int64(n.LowBits()), n == decimal256.FromI64(int64(n.LowBits()))
			},
			decimal256.Num.BigInt)
	}
	return nil, nil
}

func read[T any](into []T, rows []int32, value func(row int) T) []T {
	for i, row := range rows {
		if row >= 0 {
			into[i] = value(int(row))
		}
	}
	return into
}

func widen[To int64 | float64, From arrow.NumericType](into []To, rows []int32, values []From) []To {
	for i, row := range rows {
		if row >= 0 {
			into[i] = To(values[row])
		}
	}
	return into
}

// narrow gives 64-bit values if all of them fit.
func narrow[T any](into []int64, rows []int32, values []T, small func(T) (int64, bool), large func(T) *big.Int) ([]int64, []*big.Int) {
	for i, row := range rows {
		if row < 0 {
			continue
		}
		value, fits := small(values[row])
		if !fits {
			wide := new(slab[*big.Int]).repeat(new(big.Int), len(rows))
			return nil, read(wide, rows, func(row int) *big.Int { return large(values[row]) })
		}
		into[i] = value
	}
	return into, nil
}
