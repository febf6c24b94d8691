package structs

import (
	"bytes"
	"encoding"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// bindLeaf gives nil if the column's values do not fit t.
func bindLeaf(t reflect.Type, column arrow.Array, path string) filler {
	if t == TimeType {
		if fill := bindTime(column); fill != nil {
			return fill
		}
	}
	if t == reflect.TypeFor[time.Duration]() {
		if fill := bindDuration(column, path); fill != nil {
			return fill
		}
	}
	text := textOf(column)
	if text != nil && ParsesText(t) {
		return checking(path, func(to unsafe.Pointer, row int) error {
			return reflect.NewAt(t, to).Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text(row)))
		})
	}
	switch column := column.(type) {
	case *array.Boolean:
		if t.Kind() == reflect.Bool {
			return each(column.Value)
		}
	case *array.String:
		return bindBytes(t, column.ValueOffsets(), column.ValueBytes())
	case *array.Binary:
		return bindBytes(t, column.ValueOffsets(), column.ValueBytes())
	case *array.FixedSizeBinary:
		return bindFixed(t, column, path)
	case *array.Decimal128, *array.Decimal256:
		if t.Kind() == reflect.String {
			return each(text)
		}
	}
	return bindNumber(t, column, path)
}

// each fills slots of a type that has the layout of T.
func each[T any](value func(row int) T) filler {
	return func(to slots, from, until int) *fault {
		for row := from; row < until; row++ {
			*(*T)(to.at(row - from)) = value(row)
		}
		return nil
	}
}

func checking(path string, set func(to unsafe.Pointer, row int) error) filler {
	return func(to slots, from, until int) *fault {
		for row := from; row < until; row++ {
			if err := set(to.at(row-from), row); err != nil {
				return &fault{row, path, err}
			}
		}
		return nil
	}
}

// textOf gives nil for a column that is neither text nor decimals. A result may be borrowed.
func textOf(column arrow.Array) func(row int) string {
	switch column := column.(type) {
	case *array.String:
		return column.Value
	case *array.Binary:
		return column.ValueString
	case *array.Decimal128:
		return func(row int) string { return decimalText(column.Value(row).BigInt(), column) }
	case *array.Decimal256:
		return func(row int) string { return decimalText(column.Value(row).BigInt(), column) }
	}
	return nil
}

// decimalText is exact, which Arrow's own is not.
func decimalText(unscaled *big.Int, column arrow.Array) string {
	scale := int(column.DataType().(arrow.DecimalType).GetScale())
	if scale <= 0 {
		return unscaled.String() + strings.Repeat("0", -scale)
	}
	digits, isNegative := strings.CutPrefix(unscaled.String(), "-")
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	if isNegative {
		return "-" + digits[:point] + "." + digits[point:]
	}
	return digits[:point] + "." + digits[point:]
}

// bindBytes takes the data from the first offset on. Each run is copied once, and then cut up.
func bindBytes(t reflect.Type, offsets []int32, data []byte) filler {
	isString := t.Kind() == reflect.String
	if !isString && (t.Kind() != reflect.Slice || !IsBytes(t)) {
		return nil
	}
	return func(to slots, from, until int) *fault {
		first := offsets[from]
		run := append([]byte{}, data[first-offsets[0]:offsets[until]-offsets[0]]...)
		text := unsafe.String(unsafe.SliceData(run), len(run))
		for row := from; row < until; row++ {
			start, end := offsets[row]-first, offsets[row+1]-first
			if isString {
				*(*string)(to.at(row - from)) = text[start:end]
			} else {
				*(*[]byte)(to.at(row - from)) = run[start:end:end]
			}
		}
		return nil
	}
}

func bindFixed(t reflect.Type, column *array.FixedSizeBinary, path string) filler {
	switch {
	case !IsBytes(t):
		return nil
	case t.Kind() == reflect.Slice:
		return each(func(row int) []byte { return bytes.Clone(column.Value(row)) })
	case t.Len() != column.DataType().(*arrow.FixedSizeBinaryType).ByteWidth:
		return nil
	}
	return checking(path, func(to unsafe.Pointer, row int) error {
		copy(unsafe.Slice((*byte)(to), t.Len()), column.Value(row))
		return nil
	})
}

func bindTime(column arrow.Array) filler {
	switch column := column.(type) {
	case *array.Timestamp:
		unit := column.DataType().(*arrow.TimestampType).Unit
		return each(func(row int) time.Time { return column.Value(row).ToTime(unit) })
	case *array.Date32:
		return each(func(row int) time.Time { return column.Value(row).ToTime() })
	}
	return nil
}

var (
	errTooLong = errors.New("it is too long for a time.Duration")
	errInexact = errors.New("a float64 would lose digits of it")
)

// bindDuration counts a time of day from midnight.
func bindDuration(column arrow.Array, path string) filler {
	var count func(row int) int64
	switch column := column.(type) {
	case *array.Duration:
		count = func(row int) int64 { return int64(column.Value(row)) }
	case *array.Time32:
		count = func(row int) int64 { return int64(column.Value(row)) }
	case *array.Time64:
		count = func(row int) int64 { return int64(column.Value(row)) }
	default:
		return nil
	}
	unit := column.DataType().(arrow.TemporalWithUnit).TimeUnit().Multiplier().Nanoseconds()
	return checking(path, func(to unsafe.Pointer, row int) error {
		nanos := count(row) * unit
		if nanos/unit != count(row) {
			return errTooLong
		}
		*(*time.Duration)(to) = time.Duration(nanos)
		return nil
	})
}

func bindNumber(t reflect.Type, column arrow.Array, path string) filler {
	switch column := column.(type) {
	case *array.Int8:
		return bindInteger(t, column.Int8Values(), path)
	case *array.Int16:
		return bindInteger(t, column.Int16Values(), path)
	case *array.Int32:
		return bindInteger(t, column.Int32Values(), path)
	case *array.Int64:
		return bindInteger(t, column.Int64Values(), path)
	case *array.Uint8:
		return bindInteger(t, column.Uint8Values(), path)
	case *array.Uint16:
		return bindInteger(t, column.Uint16Values(), path)
	case *array.Uint32:
		return bindInteger(t, column.Uint32Values(), path)
	case *array.Uint64:
		return bindInteger(t, column.Uint64Values(), path)
	case *array.Float32:
		if t.Kind() == reflect.Float32 {
			return converting[float32](column.Float32Values())
		} else if t.Kind() == reflect.Float64 {
			return converting[float64](column.Float32Values())
		}
	case *array.Float64:
		if t.Kind() == reflect.Float64 {
			return converting[float64](column.Float64Values())
		}
	}
	return nil
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface{ integer | float32 | float64 }

// bindInteger takes a Go integer that holds all of the column's type, or a float64, as
// inference takes a price for an integer until one has a fraction.
func bindInteger[From integer](t reflect.Type, values []From, path string) filler {
	if t.Kind() == reflect.Float64 {
		return checking(path, func(to unsafe.Pointer, row int) error {
			const exactBelow = 1 << 53
			value := float64(values[row])
			if value <= -exactBelow || value >= exactBelow {
				return errInexact
			}
			*(*float64)(to) = value
			return nil
		})
	}
	from, to := reflect.Zero(reflect.TypeFor[From]()), reflect.Zero(t)
	sameSign := from.CanInt() && to.CanInt() || from.CanUint() && to.CanUint()
	fits := sameSign && t.Size() >= from.Type().Size() || to.CanInt() && t.Size() > from.Type().Size()
	switch {
	case !fits:
		return nil
	case t.Size() == 1:
		return converting[int8](values)
	case t.Size() == 2:
		return converting[int16](values)
	case t.Size() == 4:
		return converting[int32](values)
	}
	return converting[int64](values)
}

func converting[To, From number](values []From) filler {
	return func(to slots, from, until int) *fault {
		for i, value := range values[from:until] {
			*(*To)(to.at(i)) = To(value)
		}
		return nil
	}
}
