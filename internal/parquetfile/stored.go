package parquetfile

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/compute"
)

// storedSchema is the schema as the file has it. Every field is nullable,
// since Arrow would turn a null in a required column into zero. Dictionaries
// become their values, and durations, which Parquet lacks, a count of their unit.
func storedSchema(schema *arrow.Schema) *arrow.Schema {
	metadata := schema.Metadata()
	return arrow.NewSchema(storedFields(schema.Fields()), &metadata)
}

func storedFields(fields []arrow.Field) []arrow.Field {
	stored := make([]arrow.Field, len(fields))
	for i, field := range fields {
		field.Type, field.Nullable = storedType(field.Type), true
		stored[i] = field
	}
	return stored
}

func storedType(dataType arrow.DataType) arrow.DataType {
	switch t := dataType.(type) {
	case *arrow.DictionaryType:
		return storedType(t.ValueType)
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.StructType:
		return arrow.StructOf(storedFields(t.Fields())...)
	case *arrow.MapType:
		return arrow.MapOf(storedType(t.KeyType()), storedType(t.ItemType()))
	case *arrow.ListType:
		return arrow.ListOf(storedType(t.Elem()))
	}
	return dataType
}

// storedRecord returns an owned record with the stored schema. Only
// dictionaries are copied.
func storedRecord(rec arrow.Record, stored *arrow.Schema) (arrow.Record, error) {
	columns := make([]arrow.Array, rec.NumCols())
	for i, column := range rec.Columns() {
		data, err := storedData(column.Data(), stored.Field(i).Type)
		if err != nil {
			return nil, err
		}
		columns[i] = array.MakeFromData(data)
		data.Release()
		defer columns[i].Release()
	}
	return array.NewRecord(stored, columns, rec.NumRows()), nil
}

func storedData(data arrow.ArrayData, stored arrow.DataType) (arrow.ArrayData, error) {
	if data.DataType().ID() == arrow.DICTIONARY {
		encoded := array.NewDictionaryData(data)
		defer encoded.Release()
		values, err := compute.TakeArray(context.Background(), encoded.Dictionary(), encoded.Indices())
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return storedData(values.Data(), stored)
	}
	nested, ok := stored.(arrow.NestedType)
	if !ok {
		return array.NewData(stored, data.Len(), data.Buffers(), data.Children(), data.NullN(), data.Offset()), nil
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, field := range nested.Fields() {
		child, err := storedData(data.Children()[i], field.Type)
		if err != nil {
			return nil, err
		}
		children[i] = child
		defer child.Release()
	}
	return array.NewData(stored, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

// rowBytes is the size of rows [from, until) of an array, and at least a byte a
// row. Arrow's own measure counts whole buffers, even for a slice.
func rowBytes(arr arrow.Array, from, until int64) int64 {
	rows := until - from
	if rows == 0 {
		return 0
	}
	switch a := arr.(type) {
	case array.BinaryLike:
		return 4*rows + a.ValueOffset64(int(until)-1) + int64(a.ValueLen(int(until)-1)) - a.ValueOffset64(int(from))
	case array.ListLike:
		start, _ := a.ValueOffsets(int(from))
		_, end := a.ValueOffsets(int(until) - 1)
		return 4*rows + rowBytes(a.ListValues(), start, end)
	case *array.Struct:
		size := rows
		for i := range a.NumField() {
			size += rowBytes(a.Field(i), from, until)
		}
		return size
	}
	if fixed, ok := arr.DataType().(arrow.FixedWidthDataType); ok {
		return rows * int64(max(fixed.BitWidth()/8, 1))
	}
	return rows
}
