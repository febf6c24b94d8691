// Package schemafile reads the files that users keep schemas in.
package schemafile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/karrow-go/karrow/internal/textfile"
)

const maxBytes = 16 << 20

// Read returns a file's bytes, unless they are too many for a schema.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s: a schema may have at most %d MiB", path, maxBytes>>20)
	}
	return content, err
}

// Parsers end a comment only at LF, so after a lone CR it would swallow the rest of the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText is Read for UTF-8, or UTF-16 with a byte-order mark. Every line end becomes LF.
func ReadText(path string) (string, error) {
	content, err := Read(path)
	return lineEnds.Replace(textfile.Decode(content)), err
}
