package unwrap

import (
	"bytes"
	"strings"
	"sync"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const jsonSpace = " \t\r\n"

var (
	errNotArray = discreet.New("not a JSON array")
	scanners    = sync.Pool{New: func() any { return new(jsonscan.Scanner) }}
)

// JSONLines is [Lines] for JSON: it passes over blank lines, and keeps together a value
// that is printed on several.
func JSONLines() converter.Wrapper {
	return &wrapper{name: "lines", splits: true, unwrap: splitJSONLines}
}

func splitJSONLines(data []byte, _ int, yield yield) error {
	data = bytes.Trim(data, jsonSpace)
	for from := 0; len(data) > 0; {
		lineEnd := bytes.IndexByte(data[from:], '\n')
		if lineEnd < 0 {
			return yield(data)
		}
		value, rest := bytes.TrimRight(data[:from+lineEnd], jsonSpace), bytes.TrimLeft(data[from+lineEnd:], jsonSpace)
		// Within a value, white space always has such a mark on one side.
		goesOn := strings.IndexByte("{[,:", value[len(value)-1]) >= 0 || strings.IndexByte("}],:", rest[0]) >= 0
		if goesOn {
			from = len(data) - len(rest)
			continue
		}
		if err := yield(value); err != nil {
			return err
		}
		data, from = rest, 0
	}
	return nil
}

// JSONArray splits a JSON array into its elements.
func JSONArray() converter.Wrapper {
	return &wrapper{name: "array", splits: true, unwrap: splitJSONArray}
}

func splitJSONArray(data []byte, _ int, yield yield) error {
	s, _ := scanners.Get().(*jsonscan.Scanner)
	defer scanners.Put(s)
	i, err := s.Load(data)
	if err != nil {
		return err
	}
	if s.Text[i] != '[' {
		return errNotArray
	}
	i, more := s.Open(i, ']')
	for more {
		end, err := s.Skip(i, 0)
		if err != nil {
			return err
		}
		if err := yield(data[i:end]); err != nil {
			return err
		}
		i, more, err = s.Next(end, ']')
		if err != nil {
			return err
		}
	}
	return s.End(i)
}
