package recordbatch

import "github.com/karrow-go/karrow/internal/base/offsetset"

// ChunkRecords is the most records that a [Chunk] holds.
const ChunkRecords = 64

// Chunk is a run of records, laid out so that each column can be copied in one
// short loop. The first Len elements of each array are valid.
type Chunk struct {
	Len int
	// Data is what the fields refer to, borrowed from the batch.
	Data                  []byte
	Offsets, Timestamps   [ChunkRecords]int64
	Keys, Values, Headers [ChunkRecords]Field
}

func (c *Chunk) set(i int, s span) {
	c.Offsets[i], c.Timestamps[i] = s.offset, s.timestamp
	c.Keys[i], c.Values[i], c.Headers[i] = s.key, s.value, s.headers
}

// KeepStamped drops the records whose timestamps are outside [first, last].
func (c *Chunk) KeepStamped(first, last int64) {
	kept := 0
	for i, timestamp := range c.Timestamps[:c.Len] {
		if first <= timestamp && timestamp <= last {
			c.set(kept, span{c.Offsets[i], timestamp, c.Keys[i], c.Values[i], c.Headers[i]})
			kept++
		}
	}
	c.Len = kept
}

// KeepAdmitted drops the records that the sieve does not admit.
func (c *Chunk) KeepAdmitted(sieve *offsetset.Sieve) {
	kept := 0
	for i, offset := range c.Offsets[:c.Len] {
		if sieve.Admits(offset) {
			c.set(kept, span{offset, c.Timestamps[i], c.Keys[i], c.Values[i], c.Headers[i]})
			kept++
		}
	}
	c.Len = kept
}

// Scan is [Batch.Next] for many records at once, but does not refill. It fills chunk with at most
// maxRecords of them, ends with the one that reaches maxBytes of the batch's
// data, and reports whether it read any.
func (b *Batch) Scan(chunk *Chunk, maxRecords, maxBytes int) bool {
	data, start := b.Data, 0
	chunk.Len, chunk.Data = 0, data
	maxRecords = min(maxRecords, ChunkRecords)
	for chunk.Len < maxRecords && (start < maxBytes || chunk.Len == 0) {
		// The last place is kept for read, which also sees to the batch's last record.
		start = b.readPlain(chunk, min(maxRecords-chunk.Len, b.Remaining())-1, start, min(len(data), maxBytes-1))
		s, ok := b.read(data, &start)
		if !ok {
			break
		}
		chunk.set(chunk.Len, s)
		chunk.Len++
	}
	b.Data = data[start:]
	return chunk.Len > 0
}

// readPlain is the fast path: it adds up to count records to chunk, from start
// to at most limit in its data, and returns where it stopped. It leaves to read
// any record that has a long varint, is out of bounds or is malformed.
func (b *Batch) readPlain(chunk *Chunk, count, start, limit int) int {
	data := chunk.Data[:max(limit, 0)]
	next := max(b.nextOffset, b.From)
	until := min(b.endOffset, b.Until)
	i := chunk.Len
	for last := i + count; i < last && start+windowBytes <= len(data); i++ {
		head := (*window)(data[start : start+windowBytes])
		length, at := head.varint(0)
		end := start + at + length
		timestampDelta, at := head.varint(at + 1)
		offsetDelta, at := head.varint(at)
		keyLen, at := head.varint(at)
		offset := b.baseOffset + int64(offsetDelta)
		keyEnd := start + at + max(keyLen, 0)
		if at > windowBytes || offset < next || offset >= until || keyLen < -1 || end > len(data) || keyEnd+windowBytes > len(data) {
			break
		}
		if b.LogAppendTime {
			timestampDelta = 0
		}
		chunk.Offsets[i], chunk.Timestamps[i] = offset, b.baseTimestamp+int64(timestampDelta)
		chunk.Keys[i] = Field{int32(start + at), int32(keyLen)}

		valueLen, at := (*window)(data[keyEnd : keyEnd+windowBytes]).varint(0)
		valueEnd := keyEnd + at + max(valueLen, 0)
		if at > windowBytes || valueLen < -1 || valueEnd >= end {
			break
		}
		chunk.Values[i] = Field{int32(keyEnd + at), int32(valueLen)}
		chunk.Headers[i] = Field{int32(valueEnd), int32(end - valueEnd)}
		start, next = end, offset+1
	}
	if i > chunk.Len {
		b.remaining -= int32(i - chunk.Len)
		b.nextOffset, chunk.Len = next, i
	}
	return start
}

// A window holds a record's first four varints, if they are short. Its fixed
// size spares the bounds checks.
type window [windowBytes]byte

const windowBytes = 16

// varint reads one of up to three bytes. After a longer one, next is outside the window.
func (w *window) varint(at int) (value, next int) {
	value = int(w[at&(windowBytes-1)])
	if value >= 1<<7 {
		at++
		value += (int(w[at&(windowBytes-1)]) - 1) << 7
		if value >= 1<<14 {
			at++
			value += (int(w[at&(windowBytes-1)]) - 1) << 14
			at += value >> 21 * windowBytes
		}
	}
	return value>>1 ^ -(value & 1), at + 1
}
