// Package textfile turns the bytes of users' files into text.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads UTF-8, or UTF-16 with a byte-order mark, and drops the mark.
// Invalid UTF-8 is left for the format's parser to judge.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is [NewReader] for content in memory.
func Decode[T string | []byte](content T) string {
	text, _ := io.ReadAll(NewReader(strings.NewReader(string(content)))) // Only the source could fail.
	return string(text)
}
