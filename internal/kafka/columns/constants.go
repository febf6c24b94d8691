package columns

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/offsetrange"
)

// constants makes the columns that are the same in all of a partition's rows.
type constants struct {
	partition offsetrange.TopicPartition
	mem       memory.Allocator
	// If sharing, batches get the start of these buffers, which never change.
	sharing                  bool
	names, nameEnds, numbers []byte
}

// shareFromNowOn comes after a batch, as sharing only pays if there are several. A
// caller's own allocator must be asked for every buffer.
func (c *constants) shareFromNowOn() {
	switch c.mem.(type) {
	case recycle.Allocator, recycle.Fresh:
		c.mem, c.sharing = recycle.Fresh{}, true
	}
}

// add gives parts a buffer of which fill writes every byte.
func (c *constants) add(parts *dataParts, shared *[]byte, size int, fill func([]byte)) {
	buffer := *shared
	if len(buffer) < max(size, 1) {
		buffer = c.mem.Allocate(max(size, 1))
		fill(buffer[:size])
	}
	if c.sharing && size > 0 {
		*shared = buffer
		buffer = buffer[:size:size]
	}
	parts.addBuffer(c.mem, buffer, size)
}

func (c *constants) topicColumn(parts *dataParts, rows int) *array.Data {
	name := c.partition.Topic
	c.add(parts, &c.nameEnds, (rows+1)*arrow.Int32SizeBytes, func(buffer []byte) {
		ends := arrow.GetData[int32](buffer)
		for row := range ends {
			ends[row] = int32(row * len(name))
		}
	})
	c.add(parts, &c.names, rows*len(name), func(buffer []byte) { repeat(buffer, copy(buffer, name)) })
	return parts.seal(arrow.BinaryTypes.String, rows)
}

func (c *constants) partitionColumn(parts *dataParts, rows int) *array.Data {
	number := arrow.GetBytes([]int32{c.partition.Partition})
	c.add(parts, &c.numbers, rows*len(number), func(buffer []byte) { repeat(buffer, copy(buffer, number)) })
	return parts.seal(arrow.PrimitiveTypes.Int32, rows)
}
