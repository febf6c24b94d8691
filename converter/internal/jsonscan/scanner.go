// Package jsonscan reads the tokens of one JSON record. Callers hold the
// position themselves, so that it stays in a register. A [Route] is the quick way
// through records that are as expected.
package jsonscan

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// Padding is the number of zero bytes after the record. No token holds a zero,
// so scans stop there, and may load whole words without testing for the end.
const Padding = 32

var (
	errEmpty  = discreet.New("empty, which is not JSON")
	errFramed = discreet.New("not JSON: it starts with a zero byte, as records framed for a schema registry do")

	byteOrderMark = []byte("\ufeff")
	padding       [Padding]byte
	isSpace       = [256]bool{' ': true, '\t': true, '\n': true, '\r': true}
)

// Scanner holds a record. Its methods take the position of a token's first
// byte, and return the position after its last.
type Scanner struct {
	// Text is the record and its padding.
	Text    []byte
	start   int
	scratch []byte
}

// Load copies a record in, and returns the position of its value.
func (s *Scanner) Load(payload []byte) (int, error) {
	s.Text = append(append(s.Text[:0], payload...), padding[:]...)
	switch {
	case len(payload) == 0:
		return 0, errEmpty
	case payload[0] == 0:
		return 0, errFramed
	case payload[0] == byteOrderMark[0] && bytes.HasPrefix(payload, byteOrderMark):
		s.start = Space(s.Text, len(byteOrderMark))
	default:
		s.start = Space(s.Text, 0)
	}
	return s.start, nil
}

// Check says whether the whole record is JSON, in UTF-8.
func (s *Scanner) Check() error {
	end, err := s.Skip(s.start, 0)
	if err != nil {
		return err
	}
	if err := s.End(end); err != nil {
		return err
	}
	if !utf8.Valid(s.Text) {
		return ErrNotUTF8
	}
	return nil
}

// End checks that only white space follows the record's value.
func (s *Scanner) End(i int) error {
	i = Space(s.Text, i)
	if i != len(s.Text)-Padding {
		return s.Unexpected(i, "the end of the record")
	}
	return nil
}

// Unexpected is the syntax error for finding something else than want at i.
func (s *Scanner) Unexpected(i int, want string) error {
	if i >= len(s.Text)-Padding {
		return discreet.New("not JSON: it ends where " + want + " should be")
	}
	_, size := utf8.DecodeRune(s.Text[i:])
	return discreet.Or(fmt.Errorf("not JSON: %q at byte %d, where %s should be", s.Text[i:i+size], i, want),
		fmt.Sprintf("not JSON: %s should be at byte %d", want, i))
}

// Space passes over white space.
func Space(text []byte, i int) int {
	for isSpace[text[i]] {
		i++
	}
	return i
}

// IsNull reports whether the token at i is null, which is four bytes long.
func IsNull(text []byte, i int) bool { return string(text[i:i+4]) == "null" }

// Open enters the object or array at i. It returns the position of the first
// member or, if there is none, the position after closer.
func (s *Scanner) Open(i int, closer byte) (next int, more bool) {
	i = Space(s.Text, i+1)
	if s.Text[i] == closer {
		return i + 1, false
	}
	return i, true
}

// Next goes from the end of a member to the next or, if there is none, to the
// position after closer.
func (s *Scanner) Next(i int, closer byte) (next int, more bool, err error) {
	i = Space(s.Text, i)
	switch s.Text[i] {
	case ',':
		return Space(s.Text, i+1), true, nil
	case closer:
		return i + 1, false, nil
	}
	return i, false, s.Unexpected(i, "a comma or "+string(closer))
}

// Key reads a member's name, as [Scanner.String] does, and returns the position of its value.
func (s *Scanner) Key(i int) (key []byte, value int, err error) {
	if s.Text[i] != '"' {
		return nil, i, s.Unexpected(i, "a quoted name")
	}
	if key, i, err = s.String(i); err != nil {
		return nil, i, err
	}
	i = Space(s.Text, i)
	if s.Text[i] != ':' {
		return nil, i, s.Unexpected(i, "a colon")
	}
	return key, Space(s.Text, i+1), nil
}

// Skip passes over a value that lies inside depth objects and arrays. It checks
// the syntax, but not that strings are Unicode.
func (s *Scanner) Skip(i, depth int) (int, error) {
	text := s.Text
	switch text[i] {
	case '"':
		return s.skipString(i)
	case '{', '[':
		return s.skipMembers(i, depth+1)
	case 't':
		if string(text[i:i+4]) == "true" {
			return i + 4, nil
		}
	case 'f':
		if string(text[i:i+5]) == "false" {
			return i + 5, nil
		}
	case 'n':
		if IsNull(text, i) {
			return i + 4, nil
		}
	default:
		if size := NumberSize(text[i:]); size > 0 {
			return i + size, nil
		}
		for _, word := range [...]string{"NaN", "Infinity", "-Infinity", "+Infinity"} {
			if string(text[i:i+len(word)]) == word {
				return i + len(word), nil
			}
		}
	}
	return i, s.Unexpected(i, "a value")
}

func (s *Scanner) skipMembers(i, depth int) (_ int, err error) {
	if depth > typed.MaxDepth {
		return i, typed.ErrTooDeep
	}
	text := s.Text
	closer := Closer(text[i])
	i, more := s.Open(i, closer)
	for more {
		if closer == '}' {
			if text[i] != '"' {
				return i, s.Unexpected(i, "a quoted name")
			}
			if i, err = s.skipString(i); err != nil {
				return i, err
			}
			i = Space(text, i)
			if text[i] != ':' {
				return i, s.Unexpected(i, "a colon")
			}
			i = Space(text, i+1)
		}
		if i, err = s.Skip(i, depth); err != nil {
			return i, err
		}
		if text[i] == ',' {
			i = Space(text, i+1)
		} else if i, more, err = s.Next(i, closer); err != nil {
			return i, err
		}
	}
	return i, nil
}

// Closer returns the bracket that closes { or [.
func Closer(opener byte) byte { return opener + '}' - '{' }

// Blank reports whether the value at i, whose syntax is valid, shows no type:
// it holds nothing but nulls, objects and arrays. If so, it passes over it.
func (s *Scanner) Blank(i int) (end int, blank bool) {
	opener := s.Text[i]
	if opener != '{' && opener != '[' {
		return i + len("null"), IsNull(s.Text, i)
	}
	i, more := s.Open(i, Closer(opener))
	for more {
		if opener == '{' {
			i, _ = s.skipString(i)
			i = Space(s.Text, Space(s.Text, i)+len(":"))
		}
		i, blank = s.Blank(i)
		if !blank {
			return i, false
		}
		i, more, _ = s.Next(i, Closer(opener))
	}
	return i, true
}
