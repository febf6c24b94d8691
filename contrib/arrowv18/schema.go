package arrowv18

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/endian"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
)

// Schema converts a schema, with its metadata at every level. An extension type
// becomes its storage type, and is named in its field's metadata as Arrow's
// format prescribes. Only a type that Arrow itself does not define is an error.
func Schema(schema *arrow17.Schema) (*arrow.Schema, error) {
	// Not by way of IPC, which drops the metadata of a map's keys and items.
	var c conversion
	fields := c.fields(schema.Fields())
	if c.err != nil {
		return nil, c.err
	}
	return arrow.NewSchemaWithEndian(fields, new(metadata(schema.Metadata())), endian.Endianness(schema.Endianness())), nil
}

func metadata(m arrow17.Metadata) arrow.Metadata { return arrow.NewMetadata(m.Keys(), m.Values()) }

// A conversion remembers the first type that it could not convert.
type conversion struct{ err error }

func (c *conversion) fields(fields []arrow17.Field) []arrow.Field {
	converted := make([]arrow.Field, len(fields))
	for i, field := range fields {
		converted[i] = c.field(field)
	}
	return converted
}

func (c *conversion) field(field arrow17.Field) arrow.Field {
	if extension, ok := field.Type.(arrow17.ExtensionType); ok {
		pairs := field.Metadata.ToMap()
		pairs["ARROW:extension:name"], pairs["ARROW:extension:metadata"] = extension.ExtensionName(), extension.Serialize()
		field.Metadata = arrow17.MetadataFrom(pairs)
	}
	return arrow.Field{Name: field.Name, Type: c.dataType(field.Type), Nullable: field.Nullable, Metadata: metadata(field.Metadata)}
}

func (c *conversion) dataType(dataType arrow17.DataType) arrow.DataType {
	switch t := dataType.(type) {
	case arrow17.ExtensionType:
		return c.dataType(t.StorageType())
	case *arrow17.FixedSizeBinaryType:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.ByteWidth}
	case *arrow17.Decimal128Type:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	case *arrow17.Decimal256Type:
		return &arrow.Decimal256Type{Precision: t.Precision, Scale: t.Scale}
	case *arrow17.TimestampType:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(t.Unit), TimeZone: t.TimeZone}
	case *arrow17.Time32Type:
		return &arrow.Time32Type{Unit: arrow.TimeUnit(t.Unit)}
	case *arrow17.Time64Type:
		return &arrow.Time64Type{Unit: arrow.TimeUnit(t.Unit)}
	case *arrow17.DurationType:
		return &arrow.DurationType{Unit: arrow.TimeUnit(t.Unit)}
	case *arrow17.StructType:
		return arrow.StructOf(c.fields(t.Fields())...)
	case *arrow17.MapType:
		converted := arrow.MapOfFields(c.field(t.KeyField()), c.field(t.ItemField()))
		converted.KeysSorted = t.KeysSorted
		return converted
	case *arrow17.ListType:
		return arrow.ListOfField(c.field(t.ElemField()))
	case *arrow17.LargeListType:
		return arrow.LargeListOfField(c.field(t.ElemField()))
	case *arrow17.ListViewType:
		return arrow.ListViewOfField(c.field(t.ElemField()))
	case *arrow17.LargeListViewType:
		return arrow.LargeListViewOfField(c.field(t.ElemField()))
	case *arrow17.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), c.field(t.ElemField()))
	case *arrow17.SparseUnionType:
		return arrow.SparseUnionOf(c.fields(t.Fields()), t.TypeCodes())
	case *arrow17.DenseUnionType:
		return arrow.DenseUnionOf(c.fields(t.Fields()), t.TypeCodes())
	case *arrow17.DictionaryType:
		return &arrow.DictionaryType{IndexType: c.dataType(t.IndexType), ValueType: c.dataType(t.ValueType), Ordered: t.Ordered}
	case *arrow17.RunEndEncodedType:
		converted := arrow.RunEndEncodedOf(c.dataType(t.RunEnds()), c.dataType(t.Encoded()))
		converted.ValueNullable = t.ValueNullable
		return converted
	}
	if plain, ok := plainTypes[dataType.ID()]; ok {
		return plain
	}
	if c.err == nil {
		c.err = fmt.Errorf("the type %v (%T) has no counterpart in Arrow v18", dataType, dataType)
	}
	return arrow.Null
}

// plainTypes is the types without parameters.
var plainTypes = map[arrow17.Type]arrow.DataType{
	arrow17.NULL:                    arrow.Null,
	arrow17.BOOL:                    arrow.FixedWidthTypes.Boolean,
	arrow17.INT8:                    arrow.PrimitiveTypes.Int8,
	arrow17.INT16:                   arrow.PrimitiveTypes.Int16,
	arrow17.INT32:                   arrow.PrimitiveTypes.Int32,
	arrow17.INT64:                   arrow.PrimitiveTypes.Int64,
	arrow17.UINT8:                   arrow.PrimitiveTypes.Uint8,
	arrow17.UINT16:                  arrow.PrimitiveTypes.Uint16,
	arrow17.UINT32:                  arrow.PrimitiveTypes.Uint32,
	arrow17.UINT64:                  arrow.PrimitiveTypes.Uint64,
	arrow17.FLOAT16:                 arrow.FixedWidthTypes.Float16,
	arrow17.FLOAT32:                 arrow.PrimitiveTypes.Float32,
	arrow17.FLOAT64:                 arrow.PrimitiveTypes.Float64,
	arrow17.DATE32:                  arrow.FixedWidthTypes.Date32,
	arrow17.DATE64:                  arrow.FixedWidthTypes.Date64,
	arrow17.INTERVAL_MONTHS:         arrow.FixedWidthTypes.MonthInterval,
	arrow17.INTERVAL_DAY_TIME:       arrow.FixedWidthTypes.DayTimeInterval,
	arrow17.INTERVAL_MONTH_DAY_NANO: arrow.FixedWidthTypes.MonthDayNanoInterval,
	arrow17.STRING:                  arrow.BinaryTypes.String,
	arrow17.LARGE_STRING:            arrow.BinaryTypes.LargeString,
	arrow17.STRING_VIEW:             arrow.BinaryTypes.StringView,
	arrow17.BINARY:                  arrow.BinaryTypes.Binary,
	arrow17.LARGE_BINARY:            arrow.BinaryTypes.LargeBinary,
	arrow17.BINARY_VIEW:             arrow.BinaryTypes.BinaryView,
}
