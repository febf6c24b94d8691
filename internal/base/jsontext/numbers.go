package jsontext

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// eightZeros is "00000000".
const eightZeros = '0' * eachByte

// eightDigits spreads a number below 1e8 over the bytes of a word, the first digit in the lowest.
// Each step halves all the parts at once, and multiplies where it would divide.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7f_0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-10*tens)<<8
}

// appendDigits adds the first count digits of a word.
func appendDigits(dst []byte, digits uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(dst, digits|eightZeros)[:len(dst)+count]
}

// AppendUint is strconv's in base 10, at a fraction of the cost. It may change the spare bytes of dst.
func AppendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return appendDigits(AppendUint(dst, n/1e8), eightDigits(n%1e8), 8)
	}
	digits := eightDigits(n)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	return appendDigits(dst, digits>>(8*zeros&63), 8-zeros)
}

// AppendInt is [AppendUint] with a sign.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	return AppendUint(dst, uint64(n))
}

// appendMillionths writes a number of millionths as a decimal without trailing zeros.
func appendMillionths(dst []byte, negative bool, n uint64) []byte {
	if negative {
		dst = append(dst, '-')
	}
	dst = AppendUint(dst, n/1e6)
	if n%1e6 == 0 {
		return dst
	}
	fraction := eightDigits(n % 1e6 * 100)
	return appendDigits(append(dst, '.'), fraction, 8-bits.LeadingZeros64(fraction)/8)
}

// AppendFloat writes the shortest digits that read back as f. JSON has no number for
// NaN and the infinities, so they are words within quote, which in JSON is [Quote].
func AppendFloat(dst []byte, f float64, bits int, quote string) []byte {
	size := math.Abs(f)
	if bits == 64 && size < 1e9 {
		// No two decimals of up to 15 digits read as one float64, so one that reads as f is the shortest.
		if millionths := int64(size*1e6 + 0.5); float64(millionths)/1e6 == size {
			return appendMillionths(dst, math.Signbit(f), uint64(millionths))
		}
	}
	var word string
	switch {
	case math.IsNaN(f):
		word = "NaN"
	case math.IsInf(f, 1):
		word = "Infinity"
	case math.IsInf(f, -1):
		word = "-Infinity"
	case size != 0 && (size < 1e-6 || size >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return append(append(append(dst, quote...), word...), quote...)
}
