package format

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// compileDecimal returns nil for an array of another type. Arrow's own
// ToString goes through big.Float, which allocates and can round.
func compileDecimal(arr arrow.Array) appender {
	decimal, ok := arr.DataType().(arrow.DecimalType)
	if !ok {
		return nil
	}
	scale := int(decimal.GetScale())
	switch a := arr.(type) {
	case *array.Decimal128:
		return func(dst []byte, row int) []byte {
			return appendDecimal(dst, decimal256.FromDecimal128(a.Value(row)), scale)
		}
	case *array.Decimal256:
		return func(dst []byte, row int) []byte { return appendDecimal(dst, a.Value(row), scale) }
	}
	return nil
}

func appendDecimal(dst []byte, n decimal256.Num, scale int) []byte {
	if n.Sign() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	var space [5 * digitsPerWord]byte
	digits := digitsOf(n.Array(), space[:])
	whole := len(digits) - scale
	switch {
	case len(digits) == 0 && scale <= 0:
		return append(dst, '0')
	case scale <= 0:
		return appendZeros(append(dst, digits...), -scale)
	case whole <= 0:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
	return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
}

const digitsPerWord = 19

// digitsOf writes a little-endian number at the end of space, and returns its
// digits. Zero has none.
func digitsOf(words [4]uint64, space []byte) []byte {
	start := len(space)
	for words != [4]uint64{} {
		var rest uint64
		for i := len(words) - 1; i >= 0; i-- {
			words[i], rest = bits.Div64(rest, words[i], 1e19)
		}
		leading := words == [4]uint64{}
		for n := 0; n < digitsPerWord && (rest != 0 || !leading); n++ {
			start--
			space[start], rest = '0'+byte(rest%10), rest/10
		}
	}
	return space[start:]
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}
