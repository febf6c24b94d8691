// Package jsontext spells values in JSON, for the command's output and for the
// decoders' columns of JSON text alike.
package jsontext

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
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

// eachByte times a byte is a word of eight such bytes.
const eachByte = 0x01010101_01010101

// allPlain is isPlain for the first eight bytes of s.
func allPlain(s string) bool {
	word := binary.LittleEndian.Uint64([]byte(s[:8]))
	// Each term sets the top bit of a byte that is not plain. A carry starts only at such a byte.
	control, high := word-' '*eachByte, word+eachByte
	quote, backslash := (word^'"'*eachByte)-eachByte, (word^'\\'*eachByte)-eachByte
	return (word|control|high|quote|backslash)&(0x80*eachByte) == 0
}

// plainPrefix counts the bytes before the first that is not plain.
func plainPrefix(s string) int {
	rest := s
	for len(rest) >= 8 && allPlain(rest) {
		rest = rest[8:]
	}
	if len(rest) < 8 && len(s) >= 8 && allPlain(s[len(s)-8:]) {
		return len(s)
	}
	for len(rest) > 0 && isPlain[rest[0]] {
		rest = rest[1:]
	}
	return len(s) - len(rest)
}

// IsPlain reports whether s is printable ASCII that needs no escape, as then no part of it does.
func IsPlain(s string) bool { return plainPrefix(s) == len(s) }

// AppendString escapes more than JSON demands: whatever a terminal would
// act on. A parser still gets the same text.
func AppendString(dst []byte, s string) []byte {
	dst = append(slices.Grow(dst, len(s)+2), '"')
	copied := 0
	for i := plainPrefix(s); i < len(s); {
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
	const firstBidiControl = '\u061c'
	return r >= firstBidiControl && (r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r))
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

// AppendBase64 writes bytes as a string.
func AppendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}
