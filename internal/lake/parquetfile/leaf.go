package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

var errBeyondMillis = errors.New("a timestamp is beyond the range of Parquet's milliseconds")

// leaf is one of the file's columns.
type leaf struct {
	leafType
	fieldID                      int32
	path                         []string
	maxDefinition, maxRepetition uint8
}

// width is the size of a value until its page is encoded, or 0 if that varies.
func (l *leaf) width() int {
	switch l.physical {
	case booleanType:
		return 1
	case int32Type, floatType:
		return 4
	case int64Type, doubleType:
		return 8
	}
	return int(l.length)
}

func (l *leaf) explain(fault error) error {
	return fmt.Errorf("column %q: %w", strings.Join(l.path, "."), fault)
}

// leafType is how an Arrow type without children is stored.
type leafType struct {
	physical   int32
	length     int32 // of a fixedLengthType
	annotation annotation
	order      order
	stored     arrow.DataType
	// add appends the values [from, until), none of which is null.
	add func(c *column, values arrow.Array, from, until int)
}

func leafTypeOf(dataType arrow.DataType) (kind leafType, ok bool) {
	const millisPerSecond, millisPerDay = 1000, 24 * 60 * 60 * 1000
	of := func(physical int32, bounds order, meaning annotation, add func(*column, arrow.Array, int, int)) leafType {
		return leafType{physical: physical, order: bounds, annotation: meaning, add: add, stored: dataType}
	}
	switch t := dataType.(type) {
	case *arrow.NullType:
		kind = of(int32Type, unordered, nullAnnotation, nil)
	case *arrow.BooleanType:
		kind = of(booleanType, signedOrder, annotation{}, addBooleans)
	case *arrow.StructType: // without fields, which Parquet does not allow
		kind = of(booleanType, unordered, annotation{}, addPresence)
		kind.stored = arrow.FixedWidthTypes.Boolean
	case *arrow.Int8Type:
		kind = of(int32Type, int32Order, integerAnnotation(8, true), addAsInt32[int8](1, 1))
	case *arrow.Int16Type:
		kind = of(int32Type, int32Order, integerAnnotation(16, true), addAsInt32[int16](1, 1))
	case *arrow.Int32Type:
		kind = of(int32Type, int32Order, annotation{}, addVerbatim(4))
	case *arrow.Int64Type, *arrow.DurationType:
		kind = of(int64Type, int64Order, annotation{}, addVerbatim(8))
		kind.stored = arrow.PrimitiveTypes.Int64
	case *arrow.Uint8Type:
		kind = of(int32Type, int32Order, integerAnnotation(8, false), addAsInt32[uint8](1, 1))
	case *arrow.Uint16Type:
		kind = of(int32Type, int32Order, integerAnnotation(16, false), addAsInt32[uint16](1, 1))
	case *arrow.Uint32Type:
		kind = of(int32Type, unordered, integerAnnotation(32, false), addVerbatim(4))
	case *arrow.Uint64Type:
		kind = of(int64Type, unordered, integerAnnotation(64, false), addVerbatim(8))
	case *arrow.Float32Type:
		kind = of(floatType, floatOrder, annotation{}, addVerbatim(4))
	case *arrow.Float64Type:
		kind = of(doubleType, doubleOrder, annotation{}, addVerbatim(8))
	case *arrow.Date32Type:
		kind = of(int32Type, int32Order, dateAnnotation, addVerbatim(4))
	case *arrow.Date64Type:
		kind = of(int32Type, int32Order, dateAnnotation, addAsInt32[int64](1, millisPerDay))
		kind.stored = arrow.FixedWidthTypes.Date32
	case *arrow.Time32Type:
		kind = of(int32Type, int32Order, timeAnnotation(arrow.Millisecond), addVerbatim(4))
		kind.stored = arrow.FixedWidthTypes.Time32ms
		if t.Unit == arrow.Second {
			kind.add = addAsInt32[int32](millisPerSecond, 1)
		}
	case *arrow.Time64Type:
		kind = of(int64Type, int64Order, timeAnnotation(t.Unit), addVerbatim(8))
	case *arrow.TimestampType:
		unit := max(t.Unit, arrow.Millisecond)
		kind = of(int64Type, int64Order, timestampAnnotation(unit, t.TimeZone != ""), addVerbatim(8))
		if unit != t.Unit {
			kind.add, kind.stored = addSecondsAsMillis, &arrow.TimestampType{Unit: unit, TimeZone: t.TimeZone}
		}
	case *arrow.StringType:
		kind = of(byteArrayType, textOrder, stringAnnotation, addByteArrays[int32])
	case *arrow.LargeStringType:
		kind = of(byteArrayType, textOrder, stringAnnotation, addByteArrays[int64])
		kind.stored = arrow.BinaryTypes.String
	case *arrow.BinaryType:
		kind = of(byteArrayType, unordered, annotation{}, addByteArrays[int32])
	case *arrow.LargeBinaryType:
		kind = of(byteArrayType, unordered, annotation{}, addByteArrays[int64])
		kind.stored = arrow.BinaryTypes.Binary
	case *arrow.FixedSizeBinaryType:
		kind = of(fixedLengthType, unordered, annotation{}, addVerbatim(t.ByteWidth))
		kind.length = int32(t.ByteWidth)
		return kind, t.ByteWidth > 0
	case arrow.DecimalType:
		length := int(math.Ceil((float64(t.GetPrecision())*math.Log2(10) + 1) / 8))
		kind = of(fixedLengthType, signedOrder, decimalAnnotation(t), addDecimals(t.(arrow.FixedWidthDataType).Bytes(), length))
		kind.length = int32(length)
		return kind, t.GetScale() >= 0 && t.GetScale() <= t.GetPrecision()
	default:
		return kind, false
	}
	return kind, true
}

func fixedWidth(values arrow.Array, width, from, until int) []byte {
	data := values.Data()
	return data.Buffers()[1].Bytes()[(data.Offset()+from)*width : (data.Offset()+until)*width]
}

// addVerbatim is for the types that Arrow and Parquet lay out alike.
func addVerbatim(width int) func(*column, arrow.Array, int, int) {
	return func(c *column, values arrow.Array, from, until int) {
		copy(c.values.extend((until-from)*width), fixedWidth(values, width, from, until))
	}
}

func addAsInt32[T int8 | int16 | int32 | int64 | uint8 | uint16](times, per int64) func(*column, arrow.Array, int, int) {
	return func(c *column, values arrow.Array, from, until int) {
		out := c.values.extend(4 * (until - from))
		for i, value := range arrow.GetValues[T](values.Data(), 1)[from:until] {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(int64(value)*times/per))
		}
	}
}

func addSecondsAsMillis(c *column, values arrow.Array, from, until int) {
	out := c.values.extend(8 * (until - from))
	for i, seconds := range arrow.GetValues[int64](values.Data(), 1)[from:until] {
		if seconds*1000/1000 != seconds {
			c.fault = errBeyondMillis
		}
		binary.LittleEndian.PutUint64(out[8*i:], uint64(seconds*1000))
	}
}

// addDecimals writes each number's low bytes, the most significant first.
func addDecimals(width, length int) func(*column, arrow.Array, int, int) {
	return func(c *column, values arrow.Array, from, until int) {
		in, out := fixedWidth(values, width, from, until), c.values.extend((until-from)*length)
		for ; len(in) > 0; in, out = in[width:], out[length:] {
			for i, digit := range in[:length] {
				out[length-1-i] = digit
			}
		}
	}
}

// addBooleans takes a byte for each, until the page ends.
func addBooleans(c *column, values arrow.Array, from, until int) {
	data := values.Data()
	bitmap, first, out := data.Buffers()[1].Bytes(), data.Offset()+from, c.values.extend(until-from)
	for i := range out {
		bit := uint(first + i)
		out[i] = bitmap[bit/8] >> (bit % 8) & 1
	}
}

func addPresence(c *column, _ arrow.Array, from, until int) {
	out := c.values.extend(until - from)
	for i := range out {
		out[i] = 1
	}
}

func addByteArrays[Offset int32 | int64](c *column, values arrow.Array, from, until int) {
	data := values.Data()
	offsets := arrow.GetOffsets[Offset](data, 1)[from : until+1]
	start, end := offsets[0], offsets[until-from]
	if int64(len(c.values.data))+int64(end-start) > math.MaxInt32 {
		c.fault = errPageTooLarge
		return
	}
	shift := uint32(len(c.values.data)) - uint32(start)
	ends := arrow.GetData[uint32](c.values.ends.extend(4 * (until - from)))
	for i, offset := range offsets[1:] {
		ends[i] = uint32(offset) + shift
	}
	if out := c.values.extend(int(end - start)); len(out) > 0 {
		copy(out, data.Buffers()[2].Bytes()[start:end])
	}
}
