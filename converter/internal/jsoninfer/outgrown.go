package jsoninfer

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// alwaysFloat32 digits fit a FLOAT.
const alwaysFloat32 = 7

// mayOutgrow reports whether a known field has a type of number than which there is a wider.
func (s *shape) mayOutgrow() bool {
	_, _, isExact := widening.Digits(s.known.Type)
	return !s.skipped && (isExact || s.known.Type.ID() == arrow.FLOAT32)
}

// observeNumber notes, for a known field, only the numbers that do not fit it, and large integers.
func (s *shape) observeNumber(text []byte) {
	if s.known == nil {
		s.numbers.observe(text)
		return
	}
	number, finite := jsonscan.ParseNumber(text)
	switch whole := number.Digits + number.Exponent; {
	case !finite && arrow.IsFloating(s.known.Type.ID()):
	case finite && fits(&number, s.known.Type):
		s.holdsLarge = s.holdsLarge || whole > widening.ExactDigits && s.known.Type.ID() == arrow.INT64
	case finite && !number.FitsFloat64() && widening.Decimal(int32(max(whole, 0)), int32(max(-number.Exponent, 0))) == nil:
		// No type holds it, which must not keep the others from theirs.
	default:
		s.kinds |= numberKind
		s.numbers.observe(text)
	}
}

func fits(number *jsonscan.Number, t arrow.DataType) bool {
	var err error
	switch decimal, isDecimal := t.(arrow.DecimalType); {
	case isDecimal:
		_, err = number.Decimal(int(decimal.GetPrecision()), int(decimal.GetScale()))
	case arrow.IsFloating(t.ID()):
		_, err = number.Float(32)
	default:
		least, most := typed.IntegerRange(t)
		_, err = number.Int(0, least, most)
	}
	return err == nil
}

// usualDigits are those of the numbers that could tell nothing new.
func (s *shape) usualDigits() jsonscan.Digits {
	if s.known == nil {
		return s.numbers.usualDigits()
	}
	whole, scale, _ := widening.Digits(s.known.Type)
	switch id := s.known.Type.ID(); {
	case id == arrow.FLOAT32:
		whole, scale = alwaysFloat32, math.MaxUint8
	case arrow.IsUnsignedInteger(id): // A walk does not look at signs.
		whole = 0
	case id == arrow.INT64 && !s.holdsLarge:
		whole = widening.ExactDigits
	case arrow.IsInteger(id):
		whole--
	}
	return jsonscan.Digits{Whole: uint8(whole), Fraction: uint8(scale), Total: math.MaxUint8}
}

// outgrown gives a known field of numbers a type that holds the new ones too, if there is one.
func (s *shape) outgrown() arrow.Field {
	field, n := *s.known, s.numbers
	if s.holdsLarge {
		field = typed.With(field, widening.LargeKey, "true")
	}
	if s.kinds&numberKind == 0 {
		return field
	}
	whole, scale, _ := widening.Digits(field.Type)
	decimal := widening.Decimal(max(whole, int32(n.whole)), max(scale, int32(n.scale)))
	isWhole := n.scale == 0 && !n.notDecimal
	isInt64 := isWhole && !n.notInt64 && (!n.notInteger || n.whole <= alwaysInt64)
	switch double := arrow.PrimitiveTypes.Float64; {
	case isInt64 && widening.Holds(arrow.PrimitiveTypes.Int64, field):
		field.Type = arrow.PrimitiveTypes.Int64
		return n.marked(field, true)
	case (n.notInteger || arrow.IsFloating(field.Type.ID())) && !n.notFloat64 && widening.Holds(double, field):
		field.Type = double
	case decimal != nil && !n.notDecimal && widening.Holds(decimal, field):
		field.Type = decimal
	}
	return field
}
