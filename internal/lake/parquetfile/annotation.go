package parquetfile

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
)

// annotation says what a schema element means: as a logical type, and for older
// readers as a converted type.
type annotation struct {
	converted *int32
	decimal   arrow.DecimalType
	logical   byte
	details   func(*thrift)
}

var (
	stringAnnotation = annotation{converted: new(convertedUTF8), logical: logicalString}
	jsonAnnotation   = annotation{converted: new(convertedJSON), logical: logicalJSON}
	mapAnnotation    = annotation{converted: new(convertedMap), logical: logicalMap}
	listAnnotation   = annotation{converted: new(convertedList), logical: logicalList}
	dateAnnotation   = annotation{converted: new(convertedDate), logical: logicalDate}
	nullAnnotation   = annotation{logical: logicalUnknown}
)

// write includes the field's ID, unless that is 0, as its place is between the two kinds of type.
func (a annotation) write(t *thrift, fieldID int32) {
	if a.converted != nil {
		t.i32(elementConvertedType, *a.converted)
	}
	if a.decimal != nil {
		t.i32(elementScale, a.decimal.GetScale())
		t.i32(elementPrecision, a.decimal.GetPrecision())
	}
	if fieldID != 0 {
		t.i32(elementFieldID, fieldID)
	}
	switch {
	case a.details != nil:
		t.nested(elementLogicalType, func() { t.nested(a.logical, func() { a.details(t) }) })
	case a.logical != 0:
		t.nested(elementLogicalType, func() { t.marker(a.logical) })
	}
}

func decimalAnnotation(decimal arrow.DecimalType) annotation {
	return annotation{converted: new(convertedDecimal), decimal: decimal, logical: logicalDecimal, details: func(t *thrift) {
		t.i32(decimalScale, decimal.GetScale())
		t.i32(decimalPrecision, decimal.GetPrecision())
	}}
}

func integerAnnotation(width byte, signed bool) annotation {
	converted := convertedUint8
	if signed {
		converted = convertedInt8
	}
	converted += int32(bits.TrailingZeros8(width / 8))
	return annotation{converted: &converted, logical: logicalInteger, details: func(t *thrift) {
		t.byte(integerBitWidth, width)
		t.bool(integerIsSigned, signed)
	}}
}

func timeAnnotation(unit arrow.TimeUnit) annotation { return temporal(logicalTime, unit, false) }

func timestampAnnotation(unit arrow.TimeUnit, utc bool) annotation {
	a := temporal(logicalTimestamp, unit, utc)
	if utc && unit != arrow.Nanosecond { // the converted types mean UTC
		a.converted = new(convertedTimestampMillis + int32(unit-arrow.Millisecond))
	}
	return a
}

func temporal(logical byte, unit arrow.TimeUnit, utc bool) annotation {
	return annotation{logical: logical, details: func(t *thrift) {
		t.bool(timeIsAdjustedToUTC, utc)
		t.nested(timeUnit, func() { t.marker(timeUnitMillis + byte(unit-arrow.Millisecond)) })
	}}
}
