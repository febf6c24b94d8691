package recordbatch

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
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
		if err = o.gzip.Reset(&o.source); err == nil {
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
