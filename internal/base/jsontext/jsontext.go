// Package jsontext spells values in JSON, for the command's output and for the
// decoders' columns of JSON text alike.
package jsontext

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Quote surrounds a JSON string.
const Quote = `"`

var isPlain = func() (plain [256]bool) {
	for c := ' '; c < 0x7f; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// AppendString escapes more than JSON demands: whatever a terminal would
// act on. A parser still gets the same text.
func AppendString(dst []byte, s string) []byte {
	dst = append(slices.Grow(dst, len(s)+2), '"')
	copied := 0
	for i := 0; i < len(s); {
		c := s[i]
		if isPlain[c] {
			i++
			continue
		}
		if c == '"' || c == '\\' {
			dst, copied = append(append(dst, s[copied:i]...), '\\'), i
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if Unsafe(r) || (r == utf8.RuneError && size == 1) {
			dst, copied = AppendEscape(append(dst, s[copied:i]...), r), i+size
		}
		i += size
	}
	return append(append(dst, s[copied:]...), '"')
}

// Unsafe reports whether a terminal could act on r rather than show it:
// control characters, line separators, and the controls that reorder text.
func Unsafe(r rune) bool {
	if r <= 0x9f {
		return r < ' ' || r >= 0x7f
	}
	return r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

// AppendEscape spells r, which must be below U+10000, as an escape.
func AppendEscape(dst []byte, r rune) []byte {
	const hexDigits = "0123456789abcdef"
	switch r {
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', hexDigits[r>>12&0xf], hexDigits[r>>8&0xf], hexDigits[r>>4&0xf], hexDigits[r&0xf])
}

// AppendFloat writes the shortest digits that read back as f. JSON has no number for
// NaN and the infinities, so they are words within quote, which in JSON is [Quote].
func AppendFloat(dst []byte, f float64, bits int, quote string) []byte {
	var word string
	switch size := math.Abs(f); {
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

// AppendBase64 writes bytes as a string.
func AppendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}
