package evolve

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// ladders list types from the narrowest. Two types on one ladder meet at the wider.
var ladders = [][]arrow.Type{
	{arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.FLOAT64},
	{arrow.UINT32, arrow.INT64, arrow.FLOAT64},
	{arrow.UINT32, arrow.UINT64},
	{arrow.FLOAT32, arrow.FLOAT64},
	{arrow.STRING, arrow.BINARY},
	{arrow.FIXED_SIZE_BINARY, arrow.BINARY},
	{arrow.TIME32, arrow.TIME64},
}

// An Avro logical type that one version adds says what the numbers meant all along.
var logicalLadders = [][]arrow.Type{
	{arrow.INT32, arrow.DATE32},
	{arrow.INT32, arrow.TIME32},
	{arrow.INT64, arrow.TIME64},
	{arrow.INT32, arrow.INT64, arrow.TIMESTAMP},
}

// wider returns the type that two types without children are promoted to, or nil.
func wider(a, b arrow.DataType) arrow.DataType {
	both := func(is func(arrow.Type) bool) bool { return is(a.ID()) && is(b.ID()) }
	switch {
	case arrow.TypeEqual(a, b):
		return a
	case both(arrow.IsDecimal):
		return widerDecimal(a.(arrow.DecimalType), b.(arrow.DecimalType))
	case both(func(id arrow.Type) bool { return id == arrow.FIXED_SIZE_BINARY }):
		return arrow.BinaryTypes.Binary
	case both(func(id arrow.Type) bool { return id == arrow.TIMESTAMP }):
		older, newer := a.(*arrow.TimestampType), b.(*arrow.TimestampType)
		if older.TimeZone != newer.TimeZone { // an instant, and what some clock showed
			return nil
		}
		return &arrow.TimestampType{Unit: max(older.Unit, newer.Unit), TimeZone: older.TimeZone}
	}
	if higher := climb(ladders, a, b); higher != nil {
		return higher
	}
	switch {
	case both(func(id arrow.Type) bool { return id == arrow.INT32 || id == arrow.UINT32 }):
		return arrow.PrimitiveTypes.Int64
	case both(func(id arrow.Type) bool { return arrow.IsInteger(id) || id == arrow.FLOAT32 }) && !both(arrow.IsInteger):
		return arrow.PrimitiveTypes.Float64
	}
	return nil
}

// widerAvro is [wider] for types of Avro's.
func widerAvro(a, b arrow.DataType) arrow.DataType {
	if common := wider(a, b); common != nil || a.ID() == b.ID() {
		return common
	}
	return climb(logicalLadders, a, b)
}

func climb(ladders [][]arrow.Type, a, b arrow.DataType) arrow.DataType {
	for _, ladder := range ladders {
		if rungA, rungB := slices.Index(ladder, a.ID()), slices.Index(ladder, b.ID()); rungA >= 0 && rungB >= 0 {
			if rungB > rungA {
				return b
			}
			return a
		}
	}
	return nil
}

// Family is the same for times, and for decimals, that differ only in their width.
func Family(id arrow.Type) arrow.Type {
	switch id {
	case arrow.TIME32:
		return arrow.TIME64
	case arrow.DECIMAL128:
		return arrow.DECIMAL256
	}
	return id
}

func widerDecimal(a, b arrow.DecimalType) arrow.DataType {
	scale := max(a.GetScale(), b.GetScale())
	precision := scale + max(a.GetPrecision()-a.GetScale(), b.GetPrecision()-b.GetScale())
	return typed.Decimal(min(precision, decimal256.MaxPrecision), scale)
}
