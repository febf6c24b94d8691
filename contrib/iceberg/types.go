package iceberg

import (
	"github.com/apache/arrow/go/v17/arrow"
	ice "github.com/apache/iceberg-go"

	"github.com/karrow-go/karrow/internal/base/widening"
)

const maxDecimalDigits = 38

var (
	instantType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	localType   = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// naturalType is the one of a new column, or nil if none holds the values for all readers.
func naturalType(t arrow.DataType) ice.Type {
	switch t := t.(type) {
	case *arrow.BooleanType:
		return ice.PrimitiveTypes.Bool
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Uint8Type, *arrow.Uint16Type:
		return ice.PrimitiveTypes.Int32
	case *arrow.Int64Type, *arrow.Uint32Type, *arrow.DurationType:
		return ice.PrimitiveTypes.Int64
	case *arrow.Uint64Type:
		return ice.DecimalTypeOf(20, 0)
	case *arrow.Float32Type:
		return ice.PrimitiveTypes.Float32
	case *arrow.Float64Type:
		return ice.PrimitiveTypes.Float64
	case *arrow.Date32Type:
		return ice.PrimitiveTypes.Date
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return ice.PrimitiveTypes.Timestamp
		}
		return ice.PrimitiveTypes.TimestampTz
	case *arrow.StringType, *arrow.Time32Type, *arrow.Time64Type: // Spark cannot read a table that has a time of day.
		return ice.PrimitiveTypes.String
	case *arrow.BinaryType, *arrow.FixedSizeBinaryType:
		return ice.PrimitiveTypes.Binary
	case arrow.DecimalType:
		if t.GetPrecision() <= maxDecimalDigits {
			return ice.DecimalTypeOf(int(t.GetPrecision()), int(t.GetScale()))
		}
	}
	return nil
}

// storedType is what the Parquet writer is given for a column, or nil.
func storedType(t ice.Type) arrow.DataType {
	switch t := t.(type) {
	case ice.DecimalType:
		return &arrow.Decimal128Type{Precision: int32(t.Precision()), Scale: int32(t.Scale())}
	case ice.FixedType:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Len()}
	case ice.PrimitiveType:
		return map[ice.Type]arrow.DataType{
			ice.PrimitiveTypes.Bool: arrow.FixedWidthTypes.Boolean, ice.PrimitiveTypes.Int32: arrow.PrimitiveTypes.Int32,
			ice.PrimitiveTypes.Int64: arrow.PrimitiveTypes.Int64, ice.PrimitiveTypes.Float32: arrow.PrimitiveTypes.Float32,
			ice.PrimitiveTypes.Float64: arrow.PrimitiveTypes.Float64, ice.PrimitiveTypes.Date: arrow.FixedWidthTypes.Date32,
			ice.PrimitiveTypes.Time: arrow.FixedWidthTypes.Time64us, ice.PrimitiveTypes.Timestamp: localType,
			ice.PrimitiveTypes.TimestampTz: instantType, ice.PrimitiveTypes.String: arrow.BinaryTypes.String,
			ice.PrimitiveTypes.Binary: arrow.BinaryTypes.Binary,
		}[t]
	}
	return nil
}

// typeFor is a column's type once it also takes ours: its own, a promotion of that, or nil.
func typeFor(ours arrow.DataType, column ice.Type) ice.Type {
	natural, stored := naturalType(ours), storedType(column)
	if stored == nil || natural == nil {
		return nil
	}
	isTime := ours.ID() == arrow.TIME32 || ours.ID() == arrow.TIME64
	// Whether these fit shows in each value.
	isInteger := arrow.IsInteger(ours.ID()) && (stored.ID() == arrow.FLOAT64 || stored.ID() == arrow.DECIMAL128)
	switch wide := storedType(natural); {
	case natural.Equals(column), arrow.TypeEqual(ours, stored), isTime && stored.ID() == arrow.TIME64, isInteger,
		widening.Holds(stored, arrow.Field{Type: ours}):
		return column
	case widening.Holds(wide, arrow.Field{Type: stored}) && widening.Promotes(stored, wide):
		return natural
	}
	return nil
}
