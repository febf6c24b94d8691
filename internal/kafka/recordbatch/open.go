package recordbatch

import (
	"errors"
	"hash/crc32"
	"math"
	"slices"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Verify checks the batch's checksum.
func (r Raw) Verify() error {
	if stored, actual := uint32(r.int32(crcAt)), checksum(r[attributesAt:]); stored != actual {
		return corruptf(r.BaseOffset(), "its CRC is %08x, but its bytes give %08x", stored, actual)
	}
	return nil
}

// checksum is CRC-32C. The library reads three streams at once, which defeats
// the processor's prefetcher, and fetched bytes are seldom in this core's cache.
// Touching them in order first is faster.
func checksum(data []byte) (sum uint32) {
	const fitsInCache = 24 << 10
	for block := range slices.Chunk(data, fitsInCache) {
		touch(block)
		sum = crc32.Update(sum, castagnoli, block)
	}
	return sum
}

// touch loads a byte of each cache line. Inlined, its loads would be optimized away.
//
//go:noinline
func touch(data []byte) (sum byte) {
	const line = 64
	for ; len(data) >= 4*line; data = data[4*line:] {
		sum += data[0] + data[line] + data[2*line] + data[3*line]
	}
	return sum
}

func (r Raw) codec() byte { return r.attributes() & codecMask }

// IsCompressed reports whether [Opener.Open] will decompress the batch.
func (r Raw) IsCompressed() bool { return r.codec() != codecNone }

// Open points batch at the records of raw, which has been verified. If raw is
// compressed, they are borrowed from the Opener until its next use; or, if they
// are too many for it, the batch has none until [Batch.Refill].
func (o *Opener) Open(raw Raw, batch *Batch) error {
	last := batch.pieces
	*batch = Batch{
		Data:          raw[headerSize:],
		Until:         math.MaxInt64,
		LogAppendTime: raw.attributes()&logAppendTimeBit != 0,
		remaining:     raw.Count(),
		baseOffset:    raw.BaseOffset(),
		endOffset:     raw.EndOffset(),
		nextOffset:    raw.BaseOffset(),
		baseTimestamp: raw.int64(baseTimestampAt),
	}
	if batch.LogAppendTime {
		batch.baseTimestamp = raw.int64(maxTimestampAt)
	}
	if raw.IsCompressed() && len(batch.Data) > 0 {
		err := errNoRoom
		if !last.wereWorthIt() || batch.remaining == 0 {
			batch.Data, err = o.decompress(raw)
		}
		if errors.Is(err, errNoRoom) && batch.remaining > 0 {
			return batch.startPieces(raw, o.limit, last)
		} else if err != nil {
			return cannotDecompress(batch.baseOffset, err)
		}
	}
	if batch.remaining == 0 && len(batch.Data) > 0 {
		return corruptf(batch.baseOffset, "it holds records but counts none")
	}
	return nil
}

// Hidden gives a cursor that covers the batch's offsets but yields no record.
func (r Raw) Hidden() Batch {
	return Batch{Until: math.MaxInt64, baseOffset: r.BaseOffset(), endOffset: r.EndOffset()}
}
