package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxSchemaBytes = 16 << 20

// ReadSchemaBytes returns a file's bytes, unless they are too many for a schema.
func ReadSchemaBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSchemaBytes+1))
	if len(content) > maxSchemaBytes {
		return nil, fmt.Errorf("%s: a schema may have at most %d MiB", path, maxSchemaBytes>>20)
	}
	return content, err
}

// Parsers end a comment only at LF, so after a lone CR it would swallow the rest of the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadSchema returns a schema file's text. Every line end becomes LF.
func ReadSchema(path string) (string, error) {
	content, err := ReadSchemaBytes(path)
	return lineEnds.Replace(Decode(content)), err
}
