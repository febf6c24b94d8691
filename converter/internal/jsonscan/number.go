package jsonscan

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

// Why a number does not fit a type.
var (
	ErrOverflow = discreet.New("it is out of range")
	ErrInexact  = discreet.New("digits would be lost")
)

const (
	// maxExponent stands for any larger one: no type comes near it.
	maxExponent = 1 << 27
	// maxFloatText is beyond the longest exact expansion of a float64.
	maxFloatText = 1100
	// wordDigits is how many digits always fit a uint64.
	wordDigits = 19
)

// NumberSize returns the length of the JSON number that starts text, or 0.
func NumberSize(text []byte) int {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start++
	}
	end := digitsEnd(text, start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if end < len(text) && text[end] == '.' {
		start = end + 1
		end = digitsEnd(text, start)
		if end == start {
			return 0
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		start = end + 1
		if start < len(text) && (text[start] == '+' || text[start] == '-') {
			start++
		}
		end = digitsEnd(text, start)
		if end == start {
			return 0
		}
	}
	return end
}

func digitsEnd(text []byte, i int) int {
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

// Number is a JSON number, held exactly: its significant digits times ten to
// the power of Exponent.
type Number struct {
	text []byte
	// significant has no zero at either end, but may hold the decimal point.
	significant []byte
	// Digits is the number of significant digits; 0 for zero.
	Digits   int
	Exponent int
	Negative bool
	// Integer says that it was written with neither a point nor an exponent.
	Integer bool
}

// ParseNumber reports whether all of text is a JSON number, and returns it. It borrows text.
func ParseNumber(text []byte) (n Number, ok bool) {
	if len(text) == 0 || NumberSize(text) != len(text) {
		return n, false
	}
	n.text = text
	n.Negative = text[0] == '-'
	if n.Negative {
		text = text[1:]
	}
	point := digitsEnd(text, 0)
	n.Integer = point == len(text)
	first, end := 0, point
	if !n.Integer && text[point] == '.' {
		end = digitsEnd(text, point+1)
	}
	if end < len(text) {
		n.Exponent = exponent(text[end+1:])
	}
	for first < end && text[first] <= '0' { // a zero or the point
		first++
	}
	if first == end {
		n.Exponent = 0
		return n, true
	}
	for text[end-1] <= '0' {
		end--
	}
	n.significant, n.Digits = text[first:end], end-first
	n.Exponent += point - end
	if end > point {
		n.Exponent++
		if first < point {
			n.Digits--
		}
	}
	return n, true
}

func exponent(text []byte) (value int) {
	for _, c := range text {
		if c >= '0' {
			value = min(value*10+int(c-'0'), maxExponent)
		}
	}
	if text[0] == '-' {
		return -value
	}
	return value
}

// magnitude is the absolute value times ten to the scale, least significant
// word first, if that is a whole number of at most precision digits.
func (n *Number) magnitude(precision, scale int) (words [4]uint64, err error) {
	zeros := n.Exponent + scale
	switch {
	case n.Digits == 0:
		return words, nil
	case n.Digits+zeros > precision:
		return words, ErrOverflow
	case zeros < 0:
		return words, ErrInexact
	}
	wide := n.Digits+zeros > wordDigits
	push := func(digit uint64) {
		if !wide {
			words[0] = words[0]*10 + digit
			return
		}
		for i := range words {
			high, low := bits.Mul64(words[i], 10)
			words[i], digit = bits.Add64(low, digit, 0)
			digit += high
		}
	}
	for _, c := range n.significant {
		if c != '.' {
			push(uint64(c - '0'))
		}
	}
	for range zeros {
		push(0)
	}
	return words, nil
}

// Cut drops the digits beyond so many decimal places, and reports whether there were any.
// The number is then only for [Number.Decimal] and [Number.Int].
func (n *Number) Cut(places int) bool {
	wasCut := false
	for n.Digits > 0 && n.Exponent+places < 0 {
		n.significant = bytes.TrimSuffix(n.significant[:len(n.significant)-1], []byte("."))
		n.Digits, n.Exponent, wasCut = n.Digits-1, n.Exponent+1, true
	}
	return wasCut
}

// Decimal returns the unscaled value of the number as a decimal.
func (n *Number) Decimal(precision, scale int) (decimal256.Num, error) {
	words, err := n.magnitude(precision, scale)
	value := decimal256.New(words[3], words[2], words[1], words[0])
	if n.Negative {
		value = value.Negate()
	}
	return value, err
}

// Int returns the number times ten to the scale, if that is a whole number in
// [least, most]. One above the range of int64 is returned in two's complement.
func (n *Number) Int(scale int, least int64, most uint64) (int64, error) {
	words, err := n.magnitude(wordDigits+1, scale)
	value := words[0]
	switch {
	case err != nil:
		return 0, err
	case words[1] != 0, n.Negative && value > -uint64(least), !n.Negative && value > most:
		return 0, ErrOverflow
	case n.Negative:
		value = -value
	}
	return int64(value), nil
}

// Float returns the nearest float of 32 or 64 bits. Fractions may be rounded,
// but not to zero. An integer must be that float, or its shortest spelling, as JavaScript prints it.
func (n *Number) Float(bitSize int) (float64, error) {
	if len(n.text) > maxFloatText {
		return 0, ErrInexact
	}
	f, err := strconv.ParseFloat(unsafe.String(&n.text[0], len(n.text)), bitSize)
	if err != nil || f == 0 && n.Digits > 0 {
		return 0, ErrOverflow
	}
	if n.Integer && !n.heldBy(f, bitSize) && !n.printsAs(f, -1, bitSize) {
		return 0, ErrInexact
	}
	return f, nil
}

// FitsFloat64 reports whether a float64 gives the number back, digit for digit.
func (n *Number) FitsFloat64() bool {
	const alwaysKept = 15
	if n.Digits+max(n.Exponent, 0) <= alwaysKept && n.Exponent > -300 && len(n.text) <= maxFloatText {
		return true
	}
	f, err := n.Float(64)
	return err == nil && n.heldBy(f, 64)
}

func (n *Number) heldBy(f float64, bitSize int) bool {
	if n.Digits == 0 {
		return true
	}
	// A 64-bit integer is likely an identifier, so it must be exact. Anything
	// longer is a float as its producer prints it.
	if words, err := n.magnitude(wordDigits+1, 0); n.Integer && err == nil && words[1] == 0 {
		size := math.Abs(f)
		return size < 1<<64 && uint64(size) == words[0]
	}
	return n.printsAs(f, -1, bitSize) || n.printsAs(f, n.Digits-1, bitSize)
}

func (n *Number) printsAs(f float64, precision, bitSize int) bool {
	var buffer [32]byte
	printed, _ := ParseNumber(strconv.AppendFloat(buffer[:0], f, 'e', precision, bitSize))
	if printed.Digits != n.Digits || printed.Exponent != n.Exponent {
		return false
	}
	rest := printed.significant
	for _, c := range n.significant {
		if c == '.' {
			continue
		}
		rest = bytes.TrimPrefix(rest, []byte("."))
		if rest[0] != c {
			return false
		}
		rest = rest[1:]
	}
	return true
}

// NonFinite reads the words for NaN and the infinities, in any letter case.
func NonFinite(text []byte) (float64, bool) {
	if len(text) == 0 || len(text) > len("-Infinity") {
		return 0, false
	}
	f, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
	return f, err == nil && (math.IsNaN(f) || math.IsInf(f, 0))
}
