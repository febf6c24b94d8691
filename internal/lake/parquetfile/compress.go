package parquetfile

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Compression names a codec.
type Compression string

// The codecs that every reader knows.
const (
	Snappy Compression = "snappy"
	Zstd   Compression = "zstd"
	Gzip   Compression = "gzip"
)

type codec struct {
	id int32
	// compress uses the memory of scratch, if that is large enough.
	compress func(scratch, page []byte) []byte
}

func (c Compression) codec() (codec, error) {
	switch c {
	case "", Snappy:
		return codec{snappyCodec, s2.EncodeSnappy}, nil
	case Gzip:
		return codec{gzipCodec, compressGzip}, nil
	case Zstd:
		return codec{zstdCodec, compressZstd}, nil
	}
	return codec{}, fmt.Errorf("unknown compression %q: use snappy, zstd or gzip", string(c))
}

// Validate refuses an unknown codec.
func (c Compression) Validate() error {
	_, err := c.codec()
	return err
}

var zstdEncoders = sync.Pool{New: func() any {
	// Only an invalid option is an error. The page has a checksum already.
	encoder, _ := zstd.NewWriter(nil,
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*pageBytes), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
	return encoder
}}

func compressZstd(scratch, page []byte) []byte {
	encoder, _ := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(encoder)
	return encoder.EncodeAll(page, scratch[:0])
}

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compressGzip(scratch, page []byte) []byte {
	writer, _ := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	out := bytes.NewBuffer(scratch[:0])
	writer.Reset(out)
	_, _ = writer.Write(page) // Writing to memory cannot fail.
	_ = writer.Close()
	return out.Bytes()
}
