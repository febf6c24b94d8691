package columns

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
)

// headersColumn is a list of key and value pairs; null for a record without headers.
type headersColumn struct {
	offsets      numbers[int32]
	nulls        nullRows
	keys, values binaryColumn
	count        int
	// rawKeys has the keys that are not UTF-8, by their index among the batch's headers.
	rawKeys map[int]string
}

func (c *headersColumn) begin(mem memory.Allocator, rows int) {
	c.offsets.reserve(mem, rows+1)
	c.offsets.values[0] = 0
	// The last batch's sizes are the best guess at this one's.
	c.keys.begin(mem, c.count, c.keys.used)
	c.values.begin(mem, c.count, c.values.used)
	c.count, c.rawKeys = 0, nil
}

func (c *headersColumn) set(mem memory.Allocator, row int, offset int64, headers recordbatch.Headers) error {
	before := c.count
	err := headers.Each(offset, func(key, value []byte) {
		if !utf8.Valid(key) {
			if c.rawKeys == nil {
				c.rawKeys = map[int]string{}
			}
			c.rawKeys[c.count] = string(key)
			key = bytes.ToValidUTF8(key, []byte("\uFFFD")) // as the Java client does; Arrow's text must be valid
		}
		c.keys.push(mem, c.count, key)
		c.values.push(mem, c.count, value)
		c.count++
	})
	if err == nil && c.count == before {
		c.nulls = append(c.nulls, int32(row))
	}
	c.offsets.values[row+1] = int32(c.count)
	return err
}

// RawHeaderKey gives the bytes of a key that a [Builder] had to make valid text of.
// The index counts all the headers of its batch.
func RawHeaderKey(batch arrow.Record, index int) (key string, altered bool) {
	if built, ok := batch.(*record); ok {
		key, altered = built.rawHeaderKeys[index]
	}
	return key, altered
}

func (c *headersColumn) finish(mem memory.Allocator, rows int) *array.Data {
	count := int(c.offsets.values[rows])
	var parts struct{ keys, values, pairs, list dataParts }
	pairs := parts.pairs.seal(headerType, count,
		c.keys.finish(&parts.keys, mem, arrow.BinaryTypes.String, count),
		c.values.finish(&parts.values, mem, arrow.BinaryTypes.Binary, count))
	c.nulls.finish(&parts.list, mem, rows)
	c.offsets.finish(&parts.list, mem, rows+1)
	return parts.list.seal(headersType, rows, pairs)
}
