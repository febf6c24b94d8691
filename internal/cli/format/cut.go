package format

import (
	"io"
	"slices"
	"strings"
)

// longestCSVField bounds the search for a quote that is still open.
const longestCSVField = 64 << 20

// EndsLine reports whether output of the given size is empty or ends with a line feed.
func EndsLine(output io.ReaderAt, size int64) (bool, error) {
	if size == 0 {
		return true, nil
	}
	var last [1]byte
	_, err := output.ReadAt(last[:], size-1)
	return last[0] == '\n', err
}

// CutRowEnding gives the text that ends the row in which output of a text format
// was cut, or "" if it ends between rows.
func CutRowEnding(name Name, columns int, output io.ReaderAt, size int64) (string, error) {
	endsLine, err := EndsLine(output, size)
	if err != nil {
		return "", err
	}
	ending := "\n"
	if name == CSV {
		// With too many fields, a row that was cut in its last cannot pass for whole.
		ending = strings.Repeat(",", columns) + ending
		if inQuotes, err := endsInQuotes(output, size); inQuotes || err != nil {
			return `"` + ending, err
		}
	}
	if endsLine {
		return "", nil
	}
	return ending, nil
}

// endsInQuotes reads CSV backwards, to a place where it is known whether a quote is open.
func endsInQuotes(output io.ReaderAt, size int64) (bool, error) {
	buffer := make([]byte, 64<<10)
	var oddQuotes, beforeQuote bool
	for end := size; end > 0 && size-end < longestCSVField; end -= int64(len(buffer)) {
		buffer = buffer[:min(end, int64(len(buffer)))]
		if _, err := output.ReadAt(buffer, end-int64(len(buffer))); err != nil {
			return false, err
		}
		for _, b := range slices.Backward(buffer) {
			switch {
			case b == '"':
				oddQuotes = !oddQuotes
			case beforeQuote && b != ',' && b != '\n':
				return !oddQuotes, nil // That quote cannot start a field, so this byte is inside one.
			}
			beforeQuote = b == '"'
		}
	}
	return oddQuotes, nil
}
