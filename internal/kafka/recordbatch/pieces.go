package recordbatch

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// LargeBytes parts ordinary records and batches, up to a little over Kafka's default
// limit, from those that memory has to be found for.
const LargeBytes = 1280 << 10

const pieceBytes = 256 << 10

// pieces decompresses a large batch a few records at a time, so that it takes little
// memory however far it expands.
type pieces struct {
	decoders
	raw          Raw
	limit, taken int64
	// stream is nil for a raw snappy block, which only decompresses whole.
	stream    io.Reader
	buffered  bufio.Reader
	footprint int
	// own holds a piece that the reader's buffer cannot.
	own []byte
}

// wereWorthIt reports whether there was a batch, and it was large. The next is then likely to be.
func (p *pieces) wereWorthIt() bool { return p != nil && p.taken > LargeBytes }

// startPieces reuses p, which may be nil.
func (b *Batch) startPieces(raw Raw, limit int, p *pieces) (err error) {
	if p == nil {
		p = &pieces{buffered: *bufio.NewReaderSize(nil, pieceBytes)}
	}
	p.raw, p.limit, p.taken, p.stream, p.footprint = raw, int64(limit), 0, nil, 0
	b.pieces, b.Data, b.later, b.remaining = p, nil, b.remaining, 0
	if declaredSize(raw) > p.limit {
		return b.tooLarge()
	}
	if raw.codec() == codecSnappy && xerialBlocks(raw[headerSize:]) == nil {
		return nil
	}
	p.stream, p.footprint, err = p.decoders.stream(raw)
	if err != nil {
		return cannotDecompress(b.baseOffset, err)
	}
	p.buffered.Reset(p.stream)
	return nil
}

func (b *Batch) tooLarge() error {
	return fmt.Errorf("%w at offset %d: it decompresses to more than the limit of %d bytes", ErrTooLarge, b.baseOffset, b.pieces.limit)
}

// InPieces reports whether the batch decompresses its own records.
func (b *Batch) InPieces() bool { return b.pieces != nil }

// Footprint is the memory that it takes for that.
func (b *Batch) Footprint() int {
	if b.pieces == nil {
		return 0
	}
	return b.pieces.footprint + pieceBytes + cap(b.pieces.own)
}

// Drained reports whether more records in bounds may follow, after a [Batch.Refill].
func (b *Batch) Drained() bool { return b.remaining == 0 && b.later > 0 && b.nextOffset < b.Until }

// DropPiece frees the records in hand, which must not be read any more.
func (b *Batch) DropPiece() {
	if b.pieces != nil {
		recycle.Put(b.pieces.own)
		b.Data, b.pieces.own = nil, nil
	}
}

// Refill decompresses the next piece of a drained batch. If that would be over both
// [LargeBytes] and the allowance, it stops short, and gives the size.
func (b *Batch) Refill(allowance int) (needs int, err error) {
	b.DropPiece()
	p := b.pieces
	allowance = max(allowance, LargeBytes)
	if p.stream == nil {
		return b.takeWhole(allowance)
	}
	data, err := p.buffered.Peek(pieceBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, cannotDecompress(b.baseOffset, err)
	}
	var size int64
	var count int32
	for count < b.later {
		next := recordSize(data, int(size))
		if next == 0 || size+next > min(int64(len(data)), p.limit-p.taken) {
			break
		}
		size, count = size+next, count+1
	}
	if count == 0 {
		return b.takeRecord(data, allowance)
	}
	_, _ = p.buffered.Discard(int(size)) // they have been peeked at
	b.Data, b.remaining = data[:size], count
	return 0, b.took(size, count)
}

// recordSize includes the record's length field. It is 0 if that is cut off or malformed.
func recordSize(data []byte, start int) int64 {
	length, at := varint(data, start)
	if length <= 0 {
		return 0
	}
	return min(length, overrun) + int64(at-start)
}

func (b *Batch) takeWhole(allowance int) (needs int, err error) {
	p := b.pieces
	size := int(declaredSize(p.raw))
	if size > allowance {
		return size, nil
	}
	p.own, p.taken = recycle.Get(size), int64(size)
	b.Data, err = p.decodeInto(p.own, p.raw)
	if err != nil {
		return 0, cannotDecompress(b.baseOffset, err)
	}
	b.remaining, b.later = b.later, 0
	return 0, nil
}

// takeRecord makes a piece of the one record that starts with head, if it is in bounds.
func (b *Batch) takeRecord(head []byte, allowance int) (needs int, err error) {
	p := b.pieces
	size := recordSize(head, 0)
	_, at := varint(head, 0)
	_, at = varint(head, min(at, len(head))+1) // the timestamp, after the attributes
	offsetDelta, at := varint(head, at)
	offset := b.baseOffset + offsetDelta
	switch {
	case size == 0 || at == overrun:
		return 0, corruptf(b.baseOffset, "a record's length is out of bounds")
	case offset < b.nextOffset || offset >= b.endOffset:
		return 0, corruptf(b.baseOffset, "a record's offset is out of order")
	case offset >= b.Until:
		b.nextOffset = offset
		return 0, nil
	case p.taken+size > p.limit:
		return 0, b.tooLarge()
	case offset < b.From:
		_, err = p.buffered.Discard(int(size))
		b.nextOffset = offset + 1
	case size > int64(allowance):
		return int(size), nil
	default:
		p.own = recycle.Get(int(size))
		_, err = io.ReadFull(&p.buffered, p.own)
		b.Data, b.remaining = p.own, 1
	}
	if err != nil {
		return 0, cannotDecompress(b.baseOffset, err)
	}
	return 0, b.took(size, 1)
}

// took also checks that the stream ends with the last record.
func (b *Batch) took(size int64, count int32) error {
	p := b.pieces
	p.taken += size
	b.later -= count
	if b.later > 0 {
		return nil
	}
	_, err := readInto(nil, p.stream)
	if p.buffered.Buffered() > 0 || errors.Is(err, errNoRoom) {
		return corruptf(b.baseOffset, "it holds more records than it counts")
	} else if err != nil {
		return cannotDecompress(b.baseOffset, err)
	}
	return nil
}

// LargeBytesInHand is the size of the large records in an uncompressed batch, or of a large piece.
func (b *Batch) LargeBytesInHand() (total int) {
	if b.pieces != nil && len(b.pieces.own) > LargeBytes {
		return len(b.pieces.own)
	}
	for data := b.Data; len(data) > LargeBytes; {
		size := recordSize(data, 0)
		if size == 0 || size > int64(len(data)) {
			break
		}
		if size > LargeBytes {
			total += int(size)
		}
		data = data[size:]
	}
	return total
}
