package jsonscan

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

// ErrNotUTF8 refuses text that an Arrow string may not hold.
var ErrNotUTF8 = discreet.New("not valid UTF-8")

var (
	errSurrogate = discreet.New(`a \u escape is half of a surrogate pair, which UTF-8 cannot hold`)

	escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte

	unicodeEscapeSize = len(`\u0000`)
)

// stops sets the high bit of the first byte of word that is a quote, a backslash
// or a control, and of none before it. Bytes beyond ASCII may be marked too.
func stops(word uint64) uint64 {
	// Flipping bit 1 moves the quote next to the controls, so one subtraction finds both.
	return (word ^ 2*eachByte - 0x21*eachByte) | (word ^ '\\'*eachByte - eachByte)
}

// PlainEnd passes over the ASCII characters of a string that stand for themselves.
func PlainEnd(text []byte, i int) int {
	for ; ; i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		if found := (stops(word) | word) & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
}

// literalEnd is [PlainEnd] for characters of any script.
func literalEnd(text []byte, i int) int {
	for ; ; i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		if found := stops(word) &^ word & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
}

// String returns the string at i, valid until the next call. At least eight
// bytes of capacity follow it.
func (s *Scanner) String(i int) (value []byte, end int, err error) {
	end = PlainEnd(s.Text, i+1)
	if s.Text[end] == '"' {
		return s.Text[i+1 : end], end + 1, nil
	}
	s.scratch, end, err = s.AppendString(s.scratch[:0], i)
	s.scratch = slices.Grow(s.scratch, 8)
	return s.scratch, end, err
}

// AppendString appends the string at i to dst, as valid UTF-8.
func (s *Scanner) AppendString(dst []byte, i int) (_ []byte, end int, err error) {
	text := s.Text
	for i++; ; {
		end = literalEnd(text, i)
		if !utf8.Valid(text[i:end]) {
			return dst, i, ErrNotUTF8
		}
		dst = append(dst, text[i:end]...)
		if text[end] == '"' {
			return dst, end + 1, nil
		}
		var r rune
		if r, i, err = s.escape(end); err != nil {
			return dst, i, err
		}
		if utf16.IsSurrogate(r) {
			low, ok := unicodeEscape(text[i:])
			r = utf16.DecodeRune(r, low)
			if !ok || r == utf8.RuneError {
				return dst, i, errSurrogate
			}
			i += unicodeEscapeSize
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func (s *Scanner) skipString(i int) (_ int, err error) {
	for i++; ; {
		i = literalEnd(s.Text, i)
		if s.Text[i] == '"' {
			return i + 1, nil
		}
		if _, i, err = s.escape(i); err != nil {
			return i, err
		}
	}
}

func (s *Scanner) escape(i int) (r rune, end int, err error) {
	if s.Text[i] != '\\' {
		return 0, i, s.Unexpected(i, "a closing quote")
	}
	if b := escaped[s.Text[i+1]]; b != 0 {
		return rune(b), i + 2, nil
	}
	if r, ok := unicodeEscape(s.Text[i:]); ok {
		return r, i + unicodeEscapeSize, nil
	}
	return 0, i, s.Unexpected(i+1, "an escape")
}

func unicodeEscape(text []byte) (rune, bool) {
	if string(text[:2]) != `\u` {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], text[2:unicodeEscapeSize])
	return rune(binary.BigEndian.Uint16(unit[:])), err == nil
}
