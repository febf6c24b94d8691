package recordbatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

const firstScratch = 128 << 10

var errNoRoom = errors.New("it is larger than its header allows")

func cannotDecompress(baseOffset int64, err error) error {
	return corruptf(baseOffset, "cannot decompress: %v", err)
}

// Opener decompresses batches into a buffer that it reuses, of up to [LargeBytes].
// It is not safe for concurrent use, and owns no goroutine.
type Opener struct {
	limit   int
	scratch []byte
	decoders
}

// NewOpener returns an Opener that refuses batches of more than limit bytes
// once decompressed.
func NewOpener(limit int) *Opener { return &Opener{limit: limit} }

func (o *Opener) decompress(raw Raw) ([]byte, error) {
	most := min(LargeBytes, o.limit)
	if o.scratch == nil {
		o.scratch = make([]byte, min(firstScratch, most))
	}
	records, err := o.decodeInto(o.scratch, raw)
	if errors.Is(err, errNoRoom) && len(o.scratch) < most {
		o.scratch = make([]byte, most)
		return o.decodeInto(o.scratch, raw)
	}
	return records, err
}

// decoders keeps the codecs' state for reuse.
type decoders struct {
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

// decodeInto decompresses all of raw, or fails with errNoRoom.
func (d *decoders) decodeInto(buffer []byte, raw Raw) (records []byte, err error) {
	data, empty := raw[headerSize:], buffer[:0:len(buffer)]
	switch raw.codec() {
	case codecSnappy: // both raw blocks and the Java client's xerial framing
		records, err = xerial.DecodeCapped(empty, data)
	case codecZstd:
		if err := d.needZstd(); err != nil {
			return nil, err
		}
		records, err = d.zstd.DecodeAll(data, empty)
	default:
		defer d.source.Reset(nil)
		stream, _, err := d.stream(raw)
		if err != nil {
			return nil, err
		}
		return readInto(buffer, stream)
	}
	if errors.Is(err, xerial.ErrDstTooSmall) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errNoRoom
	}
	return records, err
}

// readInto, unlike io.ReadFull, tells a stream that is short from one that is cut off.
func readInto(buffer []byte, r io.Reader) (_ []byte, err error) {
	var used, n int
	for err == nil && used < len(buffer) {
		n, err = r.Read(buffer[used:])
		used += n
	}
	for err == nil {
		n, err = r.Read(make([]byte, 1))
		if n > 0 {
			return nil, errNoRoom
		}
	}
	if errors.Is(err, io.EOF) {
		return buffer[:used], nil
	}
	return nil, err
}

func (d *decoders) needZstd() (err error) {
	const maxWindow = 128 << 20 // the highest level declares this, however little it compresses
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxWindow),
			zstd.WithDecodeAllCapLimit(true),
			zstd.IgnoreChecksum(true)) // the batch's CRC covers these bytes
	}
	return err
}

// stream gives a reader of raw's records, and about how much memory that takes.
func (d *decoders) stream(raw Raw) (r io.Reader, footprint int, err error) {
	const gzipBytes, xerialBytes, lz4BlockSizeAt = 64 << 10, 64 << 10, 5
	data := []byte(raw[headerSize:])
	d.source.Reset(data)
	switch raw.codec() {
	case codecGzip:
		return &d.gzip, gzipBytes, d.gzip.Reset(&d.source)
	case codecSnappy:
		return &xerialReader{rest: xerialBlocks(data)}, xerialBytes, nil
	case codecLZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		if len(data) > lz4BlockSizeAt {
			footprint = 256 << (data[lz4BlockSizeAt] >> 4 & 7 * 2)
		}
		return d.lz4, footprint, nil
	case codecZstd:
		if err := d.needZstd(); err != nil {
			return nil, 0, err
		}
		return newZstdReader(d.zstd, data)
	}
	return nil, 0, fmt.Errorf("unknown codec %d", raw.codec())
}

// zstdReader first tries a frame with a smaller window than it declares. The highest
// levels declare up to 128 MiB, which a decoder allocates, and batches seldom use.
type zstdReader struct {
	decoder  *zstd.Decoder
	frame    []byte // nil once it is read as declared
	produced int64
}

func newZstdReader(decoder *zstd.Decoder, frame []byte) (_ io.Reader, footprint int, err error) {
	const usualWindow, usualDescriptor, descriptorAt, blocksBytes = 8 << 20, 13 << 3, 5, 1 << 20
	var header zstd.Header
	if err := header.Decode(frame); err != nil {
		return nil, 0, err
	}
	if header.WindowSize <= usualWindow {
		window := header.WindowSize
		if header.SingleSegment {
			window = min(header.FrameContentSize, math.MaxInt32-blocksBytes)
		}
		return decoder, int(window) + blocksBytes, decoder.Reset(bytes.NewReader(frame))
	}
	narrowed := append(bytes.Clone(frame[:descriptorAt]), usualDescriptor)
	err = decoder.Reset(io.MultiReader(bytes.NewReader(narrowed), bytes.NewReader(frame[len(narrowed):])))
	return &zstdReader{decoder: decoder, frame: frame}, usualWindow + blocksBytes, err
}

func (z *zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	z.produced += int64(n)
	if err == nil || errors.Is(err, io.EOF) || z.frame == nil {
		return n, err
	}
	err, z.frame = z.decoder.Reset(bytes.NewReader(z.frame)), nil
	if err == nil {
		_, err = io.CopyN(io.Discard, z.decoder, z.produced)
	}
	return n, err
}

// xerialBlocks is nil if the data is one raw snappy block.
func xerialBlocks(data []byte) []byte {
	const magic, headerSize = "\x82SNAPPY\x00", 16
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return nil
	}
	return data[headerSize:]
}

// cutXerialBlock gives no block if its length is out of bounds.
func cutXerialBlock(blocks []byte) (block, rest []byte) {
	const lengthBytes = 4
	if len(blocks) < lengthBytes || int64(binary.BigEndian.Uint32(blocks)) > int64(len(blocks)-lengthBytes) {
		return nil, nil
	}
	end := lengthBytes + int(binary.BigEndian.Uint32(blocks))
	return blocks[lengthBytes:end], blocks[end:]
}

type xerialReader struct {
	rest          []byte
	block, unread []byte
}

func (x *xerialReader) Read(p []byte) (n int, err error) {
	for len(x.unread) == 0 {
		if len(x.rest) == 0 {
			return 0, io.EOF
		}
		block, rest := cutXerialBlock(x.rest)
		x.block, err = s2.Decode(slices.Grow(x.block[:0], int(snappySize(block))), block)
		if err != nil {
			return 0, err
		}
		x.unread, x.rest = x.block, rest
	}
	n = copy(p, x.unread)
	x.unread = x.unread[n:]
	return n, nil
}

func snappySize(block []byte) int64 {
	size, _ := binary.Uvarint(block)
	return int64(min(size, math.MaxUint32))
}

// declaredSize is at least how large the codec's own framing says that the records are.
func declaredSize(raw Raw) (size int64) {
	data := []byte(raw[headerSize:])
	switch raw.codec() {
	case codecZstd:
		var header zstd.Header
		if header.Decode(data) == nil {
			size = int64(min(header.FrameContentSize, math.MaxInt64))
		}
	case codecSnappy:
		blocks := xerialBlocks(data)
		if blocks == nil {
			return snappySize(data)
		}
		for len(blocks) > 0 {
			data, blocks = cutXerialBlock(blocks)
			size += snappySize(data)
		}
	}
	return size
}
