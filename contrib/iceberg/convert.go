package iceberg

import (
	"math"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// convert gives one of our arrays its stored type. The caller owns the result.
func (c *column) convert(data arrow.ArrayData, warn func(string)) (arrow.ArrayData, error) {
	if c.isAsIs {
		return c.retyped(data), nil
	}
	if len(c.children) == 0 {
		return c.cast(data, warn)
	}
	children := make([]arrow.ArrayData, len(c.children))
	for i, child := range c.children {
		converted, err := child.convert(data.Children()[child.source], warn)
		if err != nil {
			return nil, err
		}
		defer converted.Release()
		children[i] = converted
	}
	return array.NewData(c.stored.Type, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

// retyped changes only names and metadata.
func (c *column) retyped(data arrow.ArrayData) arrow.ArrayData {
	children := make([]arrow.ArrayData, len(c.children))
	for i, child := range c.children {
		children[i] = child.retyped(data.Children()[i])
		defer children[i].Release()
	}
	return array.NewData(c.stored.Type, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

func (c *column) cast(data arrow.ArrayData, warn func(string)) (arrow.ArrayData, error) {
	from := array.MakeFromData(data)
	defer from.Release()
	builder := array.NewBuilder(recycle.Cleared{}, c.stored.Type)
	defer builder.Release()
	builder.Reserve(from.Len())
	lostDigits := false
	appendRow := casterOf(from, builder, &lostDigits)
	for row := range from.Len() {
		if from.IsNull(row) {
			builder.AppendNull()
		} else if !appendRow(row) {
			return nil, invalid.Errorf("%s has a value that the table's %s cannot hold exactly; give it that type with --hint or --schema, "+
				"and --on-bad-record rescue keeps such values", c.path, ddl.Format(c.stored.Type))
		}
	}
	if lostDigits {
		warn(c.path + " has nanoseconds, and the table keeps microseconds")
	}
	result := builder.NewArray()
	defer result.Release()
	result.Data().Retain()
	return result.Data(), nil
}

// casterOf covers the pairs of [typeFor] and [naturalType]. Its result reports false for a value that does not fit.
func casterOf(from arrow.Array, to array.Builder, lostDigits *bool) func(row int) bool {
	switch to := to.(type) {
	case *array.Int32Builder:
		integerAt := integersOf(from)
		return func(row int) bool { to.Append(int32(integerAt(row))); return true }
	case *array.Int64Builder:
		integerAt := integersOf(from)
		return func(row int) bool { to.Append(integerAt(row)); return true }
	case *array.Float32Builder:
		integerAt := integersOf(from)
		return func(row int) bool { to.Append(float32(integerAt(row))); return true }
	case *array.Float64Builder:
		return floatCaster(from, to)
	case *array.Decimal128Builder:
		return decimalCaster(from, to)
	case *array.TimestampBuilder:
		microsAt := microsOf(from, lostDigits)
		return func(row int) bool { to.Append(arrow.Timestamp(microsAt(row))); return true }
	case *array.Time64Builder:
		microsAt := microsOf(from, lostDigits)
		return func(row int) bool { to.Append(arrow.Time64(microsAt(row))); return true }
	case *array.StringBuilder:
		integerAt, unit := integersOf(from), from.DataType().(arrow.TemporalWithUnit).TimeUnit().Multiplier()
		return func(row int) bool {
			to.Append(time.Unix(0, integerAt(row)*int64(unit)).UTC().Format("15:04:05.999999999"))
			return true
		}
	}
	return func(row int) bool {
		to.(*array.BinaryBuilder).Append(from.(*array.FixedSizeBinary).Value(row))
		return true
	}
}

func integersOf(from arrow.Array) func(row int) int64 {
	switch from.DataType().ID() {
	case arrow.INT8:
		return widened[int8](from)
	case arrow.UINT8:
		return widened[uint8](from)
	case arrow.INT16:
		return widened[int16](from)
	case arrow.UINT16:
		return widened[uint16](from)
	case arrow.INT32, arrow.TIME32:
		return widened[int32](from)
	case arrow.UINT32:
		return widened[uint32](from)
	}
	return widened[int64](from)
}

func widened[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64](from arrow.Array) func(row int) int64 {
	values := arrow.GetValues[T](from.Data(), 1)
	return func(row int) int64 { return int64(values[row]) }
}

func floatCaster(from arrow.Array, to *array.Float64Builder) func(row int) bool {
	if singles, ok := from.(*array.Float32); ok {
		return func(row int) bool { to.Append(float64(singles.Value(row))); return true }
	}
	const mostExact = 1 << 53
	integerAt, isSigned := integersOf(from), arrow.IsSignedInteger(from.DataType().ID())
	return func(row int) bool {
		n := integerAt(row)
		to.Append(float64(n))
		return n <= mostExact && (n >= 0 || isSigned && n >= -mostExact)
	}
}

func decimalCaster(from arrow.Array, to *array.Decimal128Builder) func(row int) bool {
	var numberAt func(row int) decimal128.Num
	switch from := from.(type) {
	case *array.Decimal128:
		numberAt = from.Value
	case *array.Decimal256:
		numberAt = func(row int) decimal128.Num { return decimal128.FromBigInt(from.Value(row).BigInt()) }
	case *array.Uint64:
		numberAt = func(row int) decimal128.Num { return decimal128.FromU64(from.Value(row)) }
	default:
		integerAt := integersOf(from)
		numberAt = func(row int) decimal128.Num { return decimal128.FromI64(integerAt(row)) }
	}
	_, scaleBefore, _ := widening.Digits(from.DataType())
	whole, scale, _ := widening.Digits(to.Type())
	return func(row int) bool {
		n := numberAt(row)
		to.Append(n.IncreaseScaleBy(scale - scaleBefore))
		return n.Sign() == 0 || whole+scaleBefore > 0 && n.FitsInPrecision(whole+scaleBefore)
	}
}

// microsOf keeps the order of times that are too far out, which stand for infinity.
func microsOf(from arrow.Array, lostDigits *bool) func(row int) int64 {
	integerAt, unit := integersOf(from), from.DataType().(arrow.TemporalWithUnit).TimeUnit()
	if unit == arrow.Nanosecond {
		return func(row int) int64 {
			nanos := integerAt(row)
			rest := (nanos%1000 + 1000) % 1000
			*lostDigits = *lostDigits || rest != 0
			return nanos/1000 - (rest-nanos%1000)/1000
		}
	}
	factor := int64(unit.Multiplier() / time.Microsecond)
	furthest := math.MaxInt64 / factor
	return func(row int) int64 { return min(max(integerAt(row), -furthest), furthest) * factor }
}

// checkRequired takes a converted array.
func (c *column) checkRequired(values arrow.Array) error {
	if c.lacking != "" && values.NullN() < values.Len() {
		return invalid.Errorf("the table requires the field %s, which the records lack", strings.TrimPrefix(c.path+"."+c.lacking, "."))
	}
	for i, child := range c.children {
		var inner arrow.Array
		parent, isStruct := values.(*array.Struct)
		if isStruct {
			inner = parent.Field(i)
		} else {
			inner = values.(array.ListLike).ListValues()
		}
		for row := 0; child.isRequired && inner.NullN() > 0 && row < inner.Len(); row++ {
			if inner.IsNull(row) && (!isStruct || parent.IsValid(row)) {
				return invalid.Errorf("%s is null in a record, and the table requires it; make the column optional, or begin the job with a --where that leaves such records out", child.path)
			}
		}
		if err := child.checkRequired(inner); err != nil {
			return err
		}
	}
	return nil
}
