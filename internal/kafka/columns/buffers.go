package columns

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
)

// Memory from the allocator may hold anything: every byte in use is written.

// nullRows lists the null rows of a column. Most columns have none, and then
// get no bitmap.
type nullRows []int32

func (n *nullRows) finish(parts *dataParts, mem memory.Allocator, rows int) {
	*n = slices.DeleteFunc(*n, func(row int32) bool { return int(row) >= rows }) // of a malformed record
	if len(*n) == 0 {
		return
	}
	bits := mem.Allocate(int(bitutil.BytesForBits(int64(rows))))
	memory.Set(bits, 0xff)
	for _, row := range *n {
		bitutil.ClearBit(bits, int(row))
	}
	parts.setBitmap(mem, bits, len(*n))
	*n = (*n)[:0]
}

// numbers is a fixed-width buffer.
type numbers[T int32 | int64] struct {
	allocation []byte
	values     []T
}

func (n *numbers[T]) width() int {
	var one [1]T
	return len(arrow.GetBytes(one[:]))
}

// reserve makes room for count values, keeping those already written.
func (n *numbers[T]) reserve(mem memory.Allocator, count int) {
	if n.allocation == nil {
		n.allocation = mem.Allocate(count * n.width())
	} else {
		n.allocation = mem.Reallocate(count*n.width(), n.allocation)
	}
	n.values = arrow.GetData[T](n.allocation)
}

func (n *numbers[T]) finish(parts *dataParts, mem memory.Allocator, count int) {
	parts.addBuffer(mem, n.allocation, count*n.width())
	*n = numbers[T]{}
}

// repeat fills values with its first period elements.
func repeat[T any](values []T, period int) {
	for done := period; done < len(values); done *= 2 {
		copy(values[done:], values[:done])
	}
}

// binaryColumn is a column of bytes or text.
type binaryColumn struct {
	offsets numbers[int32]
	data    []byte
	used    int
	nulls   nullRows
}

func (c *binaryColumn) begin(mem memory.Allocator, rows, bytes int) {
	c.offsets.reserve(mem, rows+1)
	c.offsets.values[0] = 0
	c.data, c.used = mem.Allocate(max(bytes, 1)), 0
}

// reserve makes room for bytes more.
func (c *binaryColumn) reserve(mem memory.Allocator, bytes int) {
	if end := c.used + bytes; end > len(c.data) {
		c.data = mem.Reallocate(max(end, len(c.data)*3/2), c.data)
	}
}

// gather copies fields of source to the rows from firstRow on, and returns their size.
func (c *binaryColumn) gather(mem memory.Allocator, firstRow int, source []byte, fields []recordbatch.Field) (bytes int) {
	ends := c.offsets.values[firstRow+1:][:len(fields)]
	before := c.used
	for done := 0; ; {
		count, used := pack(c.data, c.used, ends[done:], source, fields[done:])
		c.used, done = used, done+count
		if done == len(fields) {
			break
		}
		c.reserve(mem, int(fields[done].Len))
	}
	for i, field := range fields {
		if field.Len < 0 {
			c.nulls = append(c.nulls, int32(firstRow+i))
		}
	}
	return c.used - before
}

// pack copies fields of source to dst, end to end from used on, until dst is
// full. It notes where each ends, and may scribble on the rest of dst.
func pack(dst []byte, used int, ends []int32, source []byte, fields []recordbatch.Field) (count, end int) {
	// Moving a fixed size takes no call, and the next field overwrites the excess.
	const short = 16
	ends = ends[:len(fields)]
	for i, field := range fields {
		start, size := int(field.Start), int(max(field.Len, 0))
		switch {
		case size <= short && used+short <= len(dst) && start+short <= len(source):
			*(*[short]byte)(dst[used : used+short]) = [short]byte(source[start : start+short])
		case used+size <= len(dst):
			copy(dst[used:used+size], source[start:start+size])
		default:
			return i, used
		}
		used += size
		ends[i] = int32(used)
	}
	return len(fields), used
}

// push sets the next row of a column whose number of rows is not known beforehand.
func (c *binaryColumn) push(mem memory.Allocator, row int, value []byte) {
	if row+1 >= len(c.offsets.values) {
		c.offsets.reserve(mem, 2*(row+1))
	}
	if value == nil {
		c.nulls = append(c.nulls, int32(row))
	}
	c.reserve(mem, len(value))
	c.used += copy(c.data[c.used:], value)
	c.offsets.values[row+1] = int32(c.used)
}

func (c *binaryColumn) finish(parts *dataParts, mem memory.Allocator, dataType arrow.DataType, rows int) *array.Data {
	used := int(c.offsets.values[rows])
	c.nulls.finish(parts, mem, rows)
	c.offsets.finish(parts, mem, rows+1)
	parts.addBuffer(mem, c.data, used)
	c.data = nil
	return parts.seal(dataType, rows)
}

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
