package iceberg

import (
	"encoding/binary"

	arrow18 "github.com/apache/arrow-go/v18/arrow"
	array18 "github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	ice "github.com/apache/iceberg-go"
)

// cells reads a field without children as bytes. We write with one version of Arrow, and the library reads with another.
type cells struct {
	// levels is the field and the structs that it is in. It is empty for a field that the batch lacks.
	levels []interface{ IsNull(int) bool }
	offset int
	// bits is the width of a value, or 0 if that varies.
	bits          int
	first, second []byte
}

var booleans = []byte{0, 1}

// at borrows a value, whose least significant byte comes first.
func (c *cells) at(row int) (value []byte, isSet bool) {
	for _, level := range c.levels {
		if level.IsNull(row) {
			return nil, false
		}
	}
	row += c.offset
	switch {
	case len(c.levels) == 0:
		return nil, false
	case c.bits == 0:
		ends := arrow.GetData[int32](c.first)
		return c.second[ends[row]:ends[row+1]], true
	case c.bits == 1:
		return booleans[c.first[row/8]>>(row%8)&1:][:1], true
	}
	return c.first[row*c.bits/8:][:c.bits/8], true
}

func (c *cells) integerAt(row int) (n int64, isSet bool) {
	switch value, _ := c.at(row); {
	case value == nil:
		return 0, false
	case c.bits == 32:
		return int64(int32(binary.LittleEndian.Uint32(value))), true
	case c.bits == 64:
		return int64(binary.LittleEndian.Uint64(value)), true
	}
	return 0, false
}

type buffer interface {
	comparable
	Bytes() []byte
}

func (c *cells) fill(dataType any, offset int, buffers [][]byte) {
	if fixed, ok := dataType.(interface{ BitWidth() int }); ok {
		c.bits = fixed.BitWidth()
	}
	buffers = append(buffers, nil, nil)
	c.offset, c.first, c.second = offset, buffers[1], buffers[2]
}

func bytesOf[B buffer](buffers []B) [][]byte {
	all := make([][]byte, len(buffers))
	for i, b := range buffers {
		if b != *new(B) {
			all[i] = b.Bytes()
		}
	}
	return all
}

// cellsOf finds a field by its ID in a converted struct, outside lists and maps.
func (c *column) cellsOf(values arrow.Array, id int) (found cells) {
	parent, isStruct := values.(*array.Struct)
	if c.id == id && len(c.children) == 0 {
		found.fill(values.DataType(), values.Data().Offset(), bytesOf(values.Data().Buffers()))
		found.levels = append(found.levels, values)
	}
	for i := 0; isStruct && i < len(c.children) && len(found.levels) == 0; i++ {
		found = c.children[i].cellsOf(parent.Field(i), id)
	}
	if isStruct && len(found.levels) > 0 && values.NullN() > 0 {
		found.levels = append(found.levels, values)
	}
	return found
}

// cellsRead does so for columns that the library has read, which have these fields.
func cellsRead(fields []ice.NestedField, values func(int) arrow18.Array, id int) (found cells) {
	for i, field := range fields {
		inner, isStruct := field.Type.(*ice.StructType)
		if isStruct {
			found = cellsRead(inner.FieldList, values(i).(*array18.Struct).Field, id)
		} else if field.ID == id {
			found.fill(values(i).DataType(), values(i).Data().Offset(), bytesOf(values(i).Data().Buffers()))
		}
		if len(found.levels) > 0 || field.ID == id && !isStruct {
			found.levels = append(found.levels, values(i))
			return found
		}
	}
	return found
}
