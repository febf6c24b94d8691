package parquetfile

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
)

// annotation says what a schema element means: as a logical type, and for older
// readers as a converted type. The numbers are those of Parquet's Thrift definition.
type annotation struct {
	converted *int32
	decimal   arrow.DecimalType
	logical   byte
	details   func(*thrift)
}

var (
	stringAnnotation = annotation{converted: new(int32(0)), logical: 1}
	mapAnnotation    = annotation{converted: new(int32(1)), logical: 2}
	listAnnotation   = annotation{converted: new(int32(3)), logical: 3}
	dateAnnotation   = annotation{converted: new(int32(6)), logical: 6}
	nullAnnotation   = annotation{logical: 11}
)

func (a annotation) write(t *thrift) {
	if a.converted != nil {
		t.i32(6, *a.converted)
	}
	if a.decimal != nil {
		t.i32(7, a.decimal.GetScale())
		t.i32(8, a.decimal.GetPrecision())
	}
	switch {
	case a.details != nil:
		t.nested(10, func() { t.nested(a.logical, func() { a.details(t) }) })
	case a.logical != 0:
		t.nested(10, func() { t.marker(a.logical) })
	}
}

func decimalAnnotation(decimal arrow.DecimalType) annotation {
	return annotation{converted: new(int32(5)), decimal: decimal, logical: 5, details: func(t *thrift) {
		t.i32(1, decimal.GetScale())
		t.i32(2, decimal.GetPrecision())
	}}
}

func integerAnnotation(width byte, signed bool) annotation {
	converted := int32(11 + bits.TrailingZeros8(width/8)) // from UINT_8
	if signed {
		converted += 4
	}
	return annotation{converted: &converted, logical: 10, details: func(t *thrift) {
		t.byte(1, width)
		t.bool(2, signed)
	}}
}

func timeAnnotation(unit arrow.TimeUnit) annotation { return temporal(7, unit, false) }

func timestampAnnotation(unit arrow.TimeUnit, utc bool) annotation {
	a := temporal(8, unit, utc)
	if utc && unit != arrow.Nanosecond { // the converted types mean UTC
		a.converted = new(9 + int32(unit-arrow.Millisecond))
	}
	return a
}

func temporal(logical byte, unit arrow.TimeUnit, utc bool) annotation {
	return annotation{logical: logical, details: func(t *thrift) {
		t.bool(1, utc)
		t.nested(2, func() { t.marker(1 + byte(unit-arrow.Millisecond)) })
	}}
}
