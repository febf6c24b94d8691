// Package safetext makes untrusted text harmless to show on a terminal.
package safetext

import (
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// Unsafe reports whether a terminal could act on r rather than show it:
// control characters, line separators, and the controls that reorder text.
func Unsafe(r rune) bool {
	if r <= 0x9f {
		return r < ' ' || r >= 0x7f
	}
	return r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

// String returns s on one line, with unsafe characters and invalid UTF-8
// written as backslash escapes.
func String(s string) string { return string(Append(nil, s)) }

// Append is String into a buffer.
func Append(dst []byte, s string) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = append(dst, '\\', 'x', hexDigits[s[0]>>4], hexDigits[s[0]&0xf])
		case Unsafe(r):
			dst = AppendEscape(dst, r)
		default:
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
	return dst
}

// AppendEscape spells r, which must be below U+10000, as JSON does.
func AppendEscape(dst []byte, r rune) []byte {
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
