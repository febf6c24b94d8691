package avro

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	logicalDecimal    = "decimal"
	logicalBigDecimal = "big-decimal"
	logicalUUID       = "uuid"
	logicalDuration   = "duration"

	uuidSize     = 16
	durationSize = 12
)

// temporals are the logical types that are an integer in Arrow too.
var temporals = map[string]struct {
	kind     string
	dataType arrow.DataType
}{
	"date":                   {kindInt, arrow.FixedWidthTypes.Date32},
	"time-millis":            {kindInt, arrow.FixedWidthTypes.Time32ms},
	"time-micros":            {kindLong, arrow.FixedWidthTypes.Time64us},
	"timestamp-millis":       {kindLong, &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "UTC"}},
	"timestamp-micros":       {kindLong, &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}},
	"timestamp-nanos":        {kindLong, &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}},
	"local-timestamp-millis": {kindLong, &arrow.TimestampType{Unit: arrow.Millisecond}},
	"local-timestamp-micros": {kindLong, &arrow.TimestampType{Unit: arrow.Microsecond}},
	"local-timestamp-nanos":  {kindLong, &arrow.TimestampType{Unit: arrow.Nanosecond}},
}

// setLogical ignores a logical type that is unknown or misplaced, as the
// specification demands.
func (n *node) setLogical(logical string, precision, scale int) {
	suits := temporals[logical].kind == n.kind
	switch logical {
	case logicalDecimal:
		suits = (n.kind == kindBytes || n.kind == kindFixed) && precision > 0 && 0 <= scale && scale <= precision
	case logicalBigDecimal:
		suits = n.kind == kindBytes
	case logicalUUID:
		suits = n.kind == kindFixed && n.size == uuidSize // on a string it changes nothing
	case logicalDuration:
		suits = n.kind == kindFixed && n.size == durationSize
	}
	if suits {
		n.logical, n.precision, n.scale = logical, precision, scale
	}
}

var durationType = arrow.StructOf(
	typed.With(arrow.Field{Name: "months", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, evolve.DurationKey, "true"),
	arrow.Field{Name: "days", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	arrow.Field{Name: "milliseconds", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
)

func (n *node) logicalType() arrow.DataType {
	switch n.logical {
	case logicalDecimal:
		if n.precision <= decimal256.MaxPrecision {
			return typed.Decimal(int32(n.precision), int32(n.scale))
		}
		return arrow.BinaryTypes.String
	case logicalBigDecimal, logicalUUID:
		return arrow.BinaryTypes.String
	case logicalDuration:
		return durationType
	}
	return temporals[n.logical].dataType
}
