// Package typed holds the column writers that all decoders share, and the loop
// that drives them over a batch.
package typed

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/internal/base/need"
)

// Column writes one Arrow array, batch after batch. The caller uses the appends
// that suit ID; nothing checks that it does. Dates, times and timestamps are
// appended as integers of their width.
//
// A struct's fields may lag behind it, and are null in the rows that they miss. So
// a field that a record lacks takes no work, and one that a batch lacks no memory.
// [Column.Seek] brings a field up to a row.
type Column struct {
	// A column's values or offsets are in one of these three, as its unit says.
	// Appending an element of the right width is a single store.
	int64s []int64
	int32s []int32
	bytes  []byte // a byte for each boolean
	data   []byte
	rows   int // or asleep
	nulls  []span
	// filler is the fields that are known to be level with this struct.
	filler *Fields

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

	// Unneeded marks a field that is left out of the result, and so is best skipped.
	Unneeded bool
	// Needs is what is needed of the fields that a struct lacks.
	Needs need.Fields

	unit       int // 8, 4 or 1; 0 if there are neither values nor offsets
	hasOffsets bool
	overflowed bool
	inList     bool
	// isRequired marks the root and a map's keys, where a null would mean something else.
	isRequired bool
	// ownBytes is what a null takes in this column, and rowBytes in its fields too.
	ownBytes, rowBytes int
	// result is Type without the unneeded fields.
	result                   arrow.DataType
	batch                    *batch
	awake                    []*Column // the children that this batch has used
	valuesMemory, dataMemory reservation
	keySlots                 []int // a map's hash table of rows, each plus one
}

// asleep is the length of a column that the batch has not used.
const asleep = -1

// A span is the rows [from, until).
type span struct{ from, until int32 }

// New returns the tree of writers for a type.
func New(dataType arrow.DataType) (*Column, error) { return NewSelected(dataType, need.Fields{}) }

// NewSelected is [New] for a result that has only some of the type's fields.
func NewSelected(dataType arrow.DataType, needs need.Fields) (*Column, error) {
	b := new(batch)
	root, err := newColumn(arrow.Field{Type: dataType, Nullable: true}, 0, b)
	if err != nil {
		return nil, err
	}
	b.root, root.isRequired = root, true
	root.narrow(needs)
	root.weigh(false)
	return root, nil
}

func newColumn(field arrow.Field, depth int, b *batch) (*Column, error) {
	if err := b.columns.Add(depth); err != nil {
		return nil, err
	}
	c := &Column{ID: field.Type.ID(), Type: field.Type, Field: field, result: field.Type, rows: asleep, batch: b}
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
	for _, childField := range children {
		child, err := newColumn(childField, depth+1, b)
		if err != nil {
			return nil, InField(err, childField.Name)
		}
		child.isRequired = c.ID == arrow.MAP && len(c.Children) == 0
		c.Children = append(c.Children, child)
	}
	return c, nil
}

func (c *Column) weigh(inList bool) {
	c.inList, c.ownBytes = inList, max(c.Width, 4*btoi(c.hasOffsets))
	c.Weight, c.rowBytes = 4+c.Width, c.ownBytes
	for _, child := range c.Children {
		child.weigh(inList || c.hasOffsets)
		switch {
		case child.Unneeded:
		case c.hasOffsets:
			c.batch.widestElement = max(c.batch.widestElement, child.rowBytes)
		default:
			c.Weight, c.rowBytes = c.Weight+child.Weight, c.rowBytes+child.rowBytes
		}
	}
}

// Len is the number of rows appended to this batch. It is negative for a field
// that has yet to be sought.
func (c *Column) Len() int { return c.rows }

// AppendBool appends to a boolean column.
func (c *Column) AppendBool(v bool) {
	c.bytes = append(c.bytes, byte(btoi(v)))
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

// AppendExact appends an int64 or a uint64 to an integer or floating-point column. If it
// reports false, the column cannot hold the value exactly, and the record must fail.
func (c *Column) AppendExact(v decimal128.Num) bool {
	low, magnitude := v.LowBits(), v.Abs().LowBits()
	significantBits := bits.Len64(magnitude) - bits.TrailingZeros64(magnitude)
	switch c.ID {
	case arrow.FLOAT32:
		c.AppendFloat32(float32(v.Sign()) * float32(magnitude))
		return significantBits <= 24
	case arrow.FLOAT64:
		c.AppendFloat64(float64(v.Sign()) * float64(magnitude))
		return significantBits <= 53
	}
	c.AppendInt(int64(low))
	if arrow.IsSignedInteger(c.ID) {
		return int64(low)>>(8*c.Width-1) == v.HighBits()
	}
	return v.Sign() >= 0 && low>>(8*c.Width) == 0
}

// AppendExactFloat is [Column.AppendExact] for a float, and a floating-point column.
func (c *Column) AppendExactFloat(v float64) bool {
	if c.ID == arrow.FLOAT64 {
		c.AppendFloat64(v)
		return true
	}
	c.AppendFloat32(float32(v))
	return float64(float32(v)) == v || math.IsNaN(v)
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

// EndStruct ends a struct's row. Fields that were given nothing are null.
func (c *Column) EndStruct() {
	c.rows++
	c.filler = nil
}

// Fields is some of a struct's children, all of which a writer fills in every row.
type Fields struct{ Columns []*Column }

// BeginStruct adds a row to a struct, and seeks the fields that are about to fill it.
// It takes the place of [Column.EndStruct], and reports what [Column.Seek] does.
func (c *Column) BeginStruct(fields *Fields) bool {
	c.rows++
	return c.filler == fields || c.seekAll(fields)
}

func (c *Column) seekAll(fields *Fields) bool {
	for _, field := range fields.Columns {
		if field.rows != c.rows-1 && !c.Seek(field, c.rows-1) {
			return false
		}
	}
	c.filler = fields
	return true
}

// Seek gives one of a struct's fields the length row, so that the next value
// appended to it is that row's. If it reports false, the batch has no room for
// another column, and the record must fail with [ErrBatchFull].
func (c *Column) Seek(field *Column, row int) bool {
	switch {
	case field.rows > row:
		field.Truncate(row)
		return true
	case field.rows == asleep:
		if !c.batch.admit(row * field.ownBytes) {
			return false
		}
		c.awake = append(c.awake, field)
		field.wake()
	}
	field.padTo(row)
	return true
}

// EndList ends a list's or map's row, which holds what its children were given since the last.
func (c *Column) EndList() { c.endAt(c.Children[0].rows) }

func (c *Column) endAt(offset int) { c.AppendInt32(int32(offset)) }

func (c *Column) offset(row int) int { return int(uint32(c.int32s[row])) }

// AppendNull appends a null to a column of any type.
func (c *Column) AppendNull() { c.padTo(c.rows + 1) }

// padTo appends nulls until the column has so many rows.
func (c *Column) padTo(rows int) {
	count := rows - c.rows
	if count <= 0 {
		return
	}
	c.nulls = append(c.nulls, span{int32(c.rows), int32(rows)})
	switch {
	case c.hasOffsets:
		end := c.int32s[c.rows]
		for range count {
			c.int32s = append(c.int32s, end)
		}
	case c.Width == 8 && c.unit == 8 && count == 1:
		c.int64s = append(c.int64s, 0)
	case c.unit == 8:
		c.int64s = append(c.int64s, make([]int64, count*c.Width/8)...)
	case c.unit == 4:
		c.int32s = append(c.int32s, make([]int32, count)...)
	case c.unit == 1:
		c.bytes = append(c.bytes, make([]byte, count*c.Width)...)
	default:
		c.filler = nil
	}
	c.rows = rows
}

// Truncate takes back all but the first rows, and any half-written row, from the
// column and everything under it. A shorter column keeps its whole rows.
func (c *Column) Truncate(rows int) {
	if c.rows == asleep {
		return
	}
	if c == c.batch.root { // The record starts again.
		c.batch.rescue.spared = 0
	}
	rows = min(rows, c.rows)
	c.noteOverflow()
	c.rows, c.filler = rows, nil
	c.dropNulls(rows)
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
	for _, child := range c.awake {
		child.Truncate(childRows)
	}
}

// dropNulls forgets which rows are null, from first on.
func (c *Column) dropNulls(first int) {
	for len(c.nulls) > 0 && int(c.nulls[len(c.nulls)-1].from) >= first {
		c.nulls = c.nulls[:len(c.nulls)-1]
	}
	if len(c.nulls) > 0 {
		last := &c.nulls[len(c.nulls)-1]
		last.until = min(last.until, int32(first))
	}
}

func (c *Column) noteOverflow() {
	if len(c.data) > math.MaxInt32 || c.rows > math.MaxInt32 {
		c.overflowed = true
	}
}
