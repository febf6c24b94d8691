// Package textfile turns the bytes of users' files into text.
package textfile

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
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

// ReadAtMost returns a file's bytes, or tooLarge if there are more than limit.
func ReadAtMost(path string, limit int, tooLarge error) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, tooLarge
	}
	return content, err
}

// ReadSchemaBytes returns a file's bytes, unless they are too many for a schema.
func ReadSchemaBytes(path string) ([]byte, error) {
	const limit = 16 << 20
	return ReadAtMost(path, limit, fmt.Errorf("%s: a schema may have at most %d MiB", path, limit>>20))
}

// Parsers end a comment only at LF, so after a lone CR it would swallow the rest of the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadSchema returns a schema file's text. Every line end becomes LF.
func ReadSchema(path string) (string, error) {
	content, err := ReadSchemaBytes(path)
	return lineEnds.Replace(SchemaIn(Decode(content))), err
}

// Items tidies the parts of a list that was typed as "a, b,".
func Items(parts []string) (items []string) {
	for _, part := range parts {
		if item := strings.TrimSpace(part); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// SchemaIn takes a schema out of a registry's answer, or out of the JSON string that it is there.
// Any other text it returns as it is.
func SchemaIn(text string) string {
	var answer struct {
		Schema string          `json:"schema"`
		Type   json.RawMessage `json:"type"`
	}
	if strings.Contains(text, `"schema"`) && json.Unmarshal([]byte(text), &answer) == nil && answer.Schema != "" && answer.Type == nil {
		return answer.Schema
	}
	var quoted string
	if strings.HasPrefix(strings.TrimSpace(text), `"`) && json.Unmarshal([]byte(text), &quoted) == nil && strings.ContainsAny(quoted, `{["`) {
		return quoted
	}
	return text
}
