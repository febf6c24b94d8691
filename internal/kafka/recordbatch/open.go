package recordbatch

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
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

// IsCompressed reports whether [Opener.Open] will decompress the batch.
func (r Raw) IsCompressed() bool { return r.attributes()&codecMask != codecNone }

// Open points batch at the records of raw, which has been verified. If raw is
// compressed, they are borrowed from the Opener until its next use.
func (o *Opener) Open(raw Raw, batch *Batch) error {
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
		var err error
		batch.Data, err = o.decompress(raw.attributes()&codecMask, batch.Data)
		if err == errOverLimit { //nolint:errorlint // never wrapped
			return fmt.Errorf("%w at offset %d: it decompresses to more than the limit of %d bytes",
				ErrTooLarge, batch.baseOffset, o.limit)
		} else if err != nil {
			return corruptf(batch.baseOffset, "cannot decompress: %v", err)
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

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

const (
	firstScratch = 128 << 10
	keptScratch  = 2 << 20
	// zstd's highest level declares this window, however little it compresses.
	maxZstdWindow = 128 << 20
)

var errOverLimit = errors.New("over the limit")

// Opener decompresses batches into a buffer that it reuses. It is not safe for
// concurrent use, and owns no goroutine.
type Opener struct {
	limit   int
	scratch []byte
	source  bytes.Reader
	gzip    gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
}

// NewOpener returns an Opener that refuses batches of more than limit bytes
// once decompressed.
func NewOpener(limit int) *Opener { return &Opener{limit: limit} }

// Trim lets go of a buffer that an unusually large batch needed.
func (o *Opener) Trim() {
	if cap(o.scratch) > keptScratch {
		o.scratch = nil
	}
}

func (o *Opener) decompress(codec byte, data []byte) (records []byte, err error) {
	if o.scratch == nil {
		o.scratch = make([]byte, 0, firstScratch)
	}
	o.source.Reset(data)
	defer o.source.Reset(nil)
	switch codec {
	case codecGzip:
		err = o.gzip.Reset(&o.source)
		if err == nil {
			records, err = o.readAll(&o.gzip)
		}
	case codecSnappy:
		records, err = o.decodeSnappy(data)
	case codecLZ4:
		if o.lz4 == nil {
			o.lz4 = lz4.NewReader(nil)
		}
		o.lz4.Reset(&o.source)
		records, err = o.readAll(o.lz4)
	case codecZstd:
		records, err = o.decodeZstd(data)
	default:
		err = fmt.Errorf("unknown codec %d", codec)
	}
	if err == nil && len(records) > o.limit {
		err = errOverLimit
	}
	return records, err
}

// grow enlarges the scratch buffer, keeping its first used bytes.
func (o *Opener) grow(used int) error {
	if cap(o.scratch) > o.limit {
		return errOverLimit
	}
	o.scratch = append(make([]byte, 0, min(4*cap(o.scratch), o.limit+1)), o.scratch[:used]...)
	return nil
}

func (o *Opener) readAll(r io.Reader) ([]byte, error) {
	for used := 0; ; {
		n, err := r.Read(o.scratch[used:cap(o.scratch)])
		used += n
		if errors.Is(err, io.EOF) {
			return o.scratch[:used], nil
		}
		if err == nil && used == cap(o.scratch) {
			err = o.grow(used)
		}
		if err != nil {
			return nil, err
		}
	}
}

// decodeSnappy takes both raw blocks and the Java client's xerial framing.
func (o *Opener) decodeSnappy(data []byte) ([]byte, error) {
	for {
		records, err := xerial.DecodeCapped(o.scratch[:0], data)
		if !errors.Is(err, xerial.ErrDstTooSmall) {
			return records, err
		}
		if err := o.grow(0); err != nil {
			return nil, err
		}
	}
}

func (o *Opener) decodeZstd(data []byte) (records []byte, err error) {
	if o.zstd == nil {
		o.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxZstdWindow),
			zstd.WithDecoderMaxMemory(uint64(max(o.limit, maxZstdWindow))),
			zstd.IgnoreChecksum(true)) // the batch's CRC covers these bytes
		if err != nil {
			return nil, err
		}
	}
	records, err = o.zstd.DecodeAll(data, o.scratch[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errOverLimit
	}
	if err == nil {
		o.scratch = records
	}
	return records, err
}
