package jsoninfer

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// Numbers of so many digits always fit.
const (
	alwaysInt64   = 18
	alwaysFloat64 = widening.ExactDigits
)

const uint64Digits = 20

// numbers says which types have been ruled out, and how many digits a decimal would need.
type numbers struct {
	notInt64, notFloat64, notDecimal bool
	// notInteger says that some number had a point or an exponent.
	notInteger   bool
	whole, scale int
}

func (n *numbers) observe(text []byte) {
	number, finite := jsonscan.ParseNumber(text)
	if !finite {
		n.notInteger, n.notDecimal = true, true
		return
	}
	n.whole, n.scale = max(n.whole, number.Digits+number.Exponent), max(n.scale, -number.Exponent)
	n.notFloat64 = n.notFloat64 || !number.FitsFloat64()
	if !number.Integer {
		n.notInteger = true
	} else if len(text) > alwaysInt64 {
		_, err := number.Int(0, math.MinInt64, math.MaxInt64)
		n.notInt64 = n.notInt64 || err != nil
	}
}

// usualDigits are those of the numbers that could tell nothing new.
func (n *numbers) usualDigits() jsonscan.Digits {
	total := alwaysFloat64
	if n.notFloat64 {
		total = math.MaxUint8
	}
	whole := min(n.whole, total)
	if !n.notInt64 {
		whole = min(whole, alwaysInt64)
	}
	return jsonscan.Digits{Whole: uint8(whole), Fraction: uint8(min(n.scale, total)), Total: uint8(total)}
}

func (n *numbers) merge(other numbers) {
	*n = numbers{
		notInt64: n.notInt64 || other.notInt64, notFloat64: n.notFloat64 || other.notFloat64,
		notDecimal: n.notDecimal || other.notDecimal, notInteger: n.notInteger || other.notInteger,
		whole: max(n.whole, other.whole), scale: max(n.scale, other.scale),
	}
}

// field leaves a decimal room to widen in, if it may: readers go wrong beyond 38 digits.
func (n *numbers) field(widens bool) arrow.Field {
	switch {
	case !n.notInteger && !n.notInt64:
		return n.marked(typed.Of(arrow.PrimitiveTypes.Int64), widens)
	case n.notInteger && !n.notFloat64:
		return typed.Of(arrow.PrimitiveTypes.Float64)
	case n.notDecimal || n.whole+n.scale > decimal128.MaxPrecision:
		return typed.JSONText()
	case widens:
		return typed.Of(typed.Decimal(int32(min(max(n.whole, uint64Digits)+n.scale, decimal128.MaxPrecision)), int32(n.scale)))
	}
	return typed.Of(typed.Decimal(decimal128.MaxPrecision, int32(n.scale)))
}

func (n *numbers) marked(field arrow.Field, widens bool) arrow.Field {
	if widens && field.Type.ID() == arrow.INT64 && n.whole > widening.ExactDigits {
		return typed.With(field, widening.LargeKey, "true")
	}
	return field
}
