// Package typed holds the column writers that all decoders share, and the loop
// that drives them over a batch.
package typed

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// Column writes one Arrow array, batch after batch. The caller uses the appends
// that suit ID; nothing checks that it does. Dates, times and timestamps are
// appended as integers of their width.
type Column struct {
	// A column's values or offsets are in one of these three, as its unit says.
	// Appending an element of the right width is a single store.
	int64s []int64
	int32s []int32
	bytes  []byte // a byte for each boolean
	data   []byte
	rows   int
	nulls  []int32

	// ID is Type.ID().
	ID arrow.Type
	// Width is the size in bytes of a fixed-width value, and 0 for other types.
	Width int
	// Children is a struct's fields, a list's elements, or a map's keys and values.
	Children []*Column
	// Weight is the least number of bytes that a row takes, for a [Budget].
	Weight int
	Type   arrow.DataType
	// Field is the column's field in its parent; the root's has no name.
	Field arrow.Field

	unit                     int // 8, 4 or 1; 0 if there are neither values nor offsets
	hasOffsets               bool
	overflowed               bool
	valuesMemory, dataMemory reservation
	lastBatchRows            int
	keySlots                 []int // a map's hash table of rows, each plus one
}

// New returns the tree of writers for a type.
func New(dataType arrow.DataType) (*Column, error) {
	return newColumn(arrow.Field{Type: dataType, Nullable: true}, 0, new(ColumnCount))
}

func newColumn(field arrow.Field, depth int, columns *ColumnCount) (*Column, error) {
	if err := columns.Add(depth); err != nil {
		return nil, err
	}
	c := &Column{ID: field.Type.ID(), Type: field.Type, Field: field}
	var children []arrow.Field
	switch t := field.Type.(type) {
	case *arrow.NullType:
	case *arrow.StructType:
		children = t.Fields()
	case *arrow.MapType:
		c.hasOffsets, children = true, []arrow.Field{t.KeyField(), t.ItemField()}
	case *arrow.ListType:
		c.hasOffsets, children = true, []arrow.Field{t.ElemField()}
	case *arrow.StringType, *arrow.BinaryType:
		c.hasOffsets = true
	case *arrow.BooleanType:
		c.Width = 1
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type,
		*arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type,
		*arrow.Float32Type, *arrow.Float64Type, *arrow.Decimal128Type, *arrow.Decimal256Type,
		*arrow.Date32Type, *arrow.Time32Type, *arrow.Time64Type, *arrow.TimestampType, *arrow.FixedSizeBinaryType:
		c.Width = t.(arrow.FixedWidthDataType).BitWidth() / 8
	default:
		return nil, fmt.Errorf("cannot decode into a column of type %s", field.Type)
	}
	switch {
	case c.ID == arrow.FIXED_SIZE_BINARY, c.Width == 1, c.Width == 2:
		c.unit = 1
	case c.hasOffsets:
		c.unit = 4
	default:
		c.unit = min(c.Width, 8)
	}
	c.Weight = 4 + c.Width
	for _, childField := range children {
		child, err := newColumn(childField, depth+1, columns)
		if err != nil {
			return nil, InField(err, childField.Name)
		}
		c.Children = append(c.Children, child)
		if c.ID == arrow.STRUCT {
			c.Weight += child.Weight
		}
	}
	return c, nil
}

// Len is the number of rows appended to this batch.
func (c *Column) Len() int { return c.rows }

// AppendBool appends to a boolean column.
func (c *Column) AppendBool(v bool) {
	var b byte
	if v {
		b = 1
	}
	c.bytes = append(c.bytes, b)
	c.rows++
}

// AppendInt32 appends to an integer column of width 4. Unsigned values are cast.
func (c *Column) AppendInt32(v int32) {
	c.int32s = append(c.int32s, v)
	c.rows++
}

// AppendInt64 appends to an integer column of width 8. Unsigned values are cast.
func (c *Column) AppendInt64(v int64) {
	c.int64s = append(c.int64s, v)
	c.rows++
}

// AppendInt appends the low bytes of v to an integer column of any width.
func (c *Column) AppendInt(v int64) {
	switch c.Width {
	case 8:
		c.int64s = append(c.int64s, v)
	case 4:
		c.int32s = append(c.int32s, int32(v))
	case 2:
		c.bytes = binary.LittleEndian.AppendUint16(c.bytes, uint16(v))
	default:
		c.bytes = append(c.bytes, byte(v))
	}
	c.rows++
}

// AppendFloat32 appends to a float32 column.
func (c *Column) AppendFloat32(v float32) { c.AppendInt32(int32(math.Float32bits(v))) }

// AppendFloat64 appends to a float64 column.
func (c *Column) AppendFloat64(v float64) { c.AppendInt64(int64(math.Float64bits(v))) }

// AppendDecimal128 appends an unscaled value to a decimal128 column.
func (c *Column) AppendDecimal128(v decimal128.Num) {
	c.int64s = append(c.int64s, int64(v.LowBits()))
	c.AppendInt64(v.HighBits())
}

// AppendDecimal256 appends an unscaled value to a decimal256 column.
func (c *Column) AppendDecimal256(v decimal256.Num) {
	for _, word := range v.Array() {
		c.int64s = append(c.int64s, int64(word))
	}
	c.rows++
}

// AppendFixed appends exactly Width bytes to a fixed-size binary column.
func (c *Column) AppendFixed(v []byte) {
	c.bytes = append(c.bytes, v...)
	c.rows++
}

// AppendString is [Column.AppendBytes] for a string.
func (c *Column) AppendString(v string) {
	c.data = append(c.data, v...)
	c.endAt(len(c.data))
}

// Bytes is all the bytes of a binary or utf8 column. To build a value in place,
// append to them and pass the result to [Column.EndBytes].
func (c *Column) Bytes() []byte { return c.data }

// EndBytes ends a row with what was appended to [Column.Bytes].
func (c *Column) EndBytes(extended []byte) {
	c.data = extended
	c.endAt(len(extended))
}

// BytesAt returns a row of a binary or utf8 column, valid until the next change.
func (c *Column) BytesAt(row int) []byte { return c.data[c.offset(row):c.offset(row+1)] }

// FixedAt returns a row of a fixed-width column, valid until the next change.
func (c *Column) FixedAt(row int) []byte { return c.values()[row*c.Width:][:c.Width] }

// EndStruct ends a struct's row, once each child has been given one row.
func (c *Column) EndStruct() { c.rows++ }

// EndList ends a list's or map's row, which holds what its children were given since the last.
func (c *Column) EndList() { c.endAt(c.Children[0].rows) }

func (c *Column) endAt(offset int) { c.AppendInt32(int32(offset)) }

func (c *Column) offset(row int) int { return int(uint32(c.int32s[row])) }

// AppendNull appends a null to a column of any type, and to a struct's children.
func (c *Column) AppendNull() {
	c.nulls = append(c.nulls, int32(c.rows))
	switch {
	case c.hasOffsets:
		c.int32s = append(c.int32s, c.int32s[c.rows])
	case c.unit == 8:
		for range c.Width / 8 {
			c.int64s = append(c.int64s, 0)
		}
	case c.unit == 4:
		c.int32s = append(c.int32s, 0)
	case c.unit == 1:
		c.bytes = append(c.bytes, make([]byte, c.Width)...)
	default:
		for _, child := range c.Children {
			child.AppendNull()
		}
	}
	c.rows++
}

// Truncate takes back all but the first rows, and any half-written row, from the
// column and everything under it. rows must not exceed Len.
func (c *Column) Truncate(rows int) {
	c.noteOverflow()
	c.rows = rows
	for len(c.nulls) > 0 && int(c.nulls[len(c.nulls)-1]) >= rows {
		c.nulls = c.nulls[:len(c.nulls)-1]
	}
	childRows := rows
	switch {
	case c.hasOffsets:
		c.int32s = c.int32s[:rows+1]
		childRows = c.offset(rows)
		if c.Children == nil {
			c.data = c.data[:childRows]
		}
	case c.unit == 8:
		c.int64s = c.int64s[:rows*c.Width/8]
	case c.unit == 4:
		c.int32s = c.int32s[:rows]
	default:
		c.bytes = c.bytes[:rows*c.Width]
	}
	for _, child := range c.Children {
		child.Truncate(childRows)
	}
}

func (c *Column) noteOverflow() {
	if len(c.data) > math.MaxInt32 || c.rows > math.MaxInt32 {
		c.overflowed = true
	}
}
