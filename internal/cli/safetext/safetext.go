// Package safetext makes untrusted text harmless to show on a terminal.
package safetext

import (
	"encoding/hex"
	"unicode/utf8"

	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// String returns s on one line, with unsafe characters and invalid UTF-8
// written as backslash escapes.
func String(s string) string { return string(Append(nil, s)) }

// Append is String into a buffer.
func Append(dst []byte, s string) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = hex.AppendEncode(append(dst, `\x`...), []byte{s[0]})
		case jsontext.Unsafe(r):
			dst = jsontext.AppendEscape(dst, r)
		default:
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
	return dst
}
