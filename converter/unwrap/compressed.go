package unwrap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// maxKeptBuffer keeps one large record from pinning its memory in a pool.
const maxKeptBuffer = 1 << 20

// Gzip decompresses one member, or several that are joined.
func Gzip() converter.Wrapper {
	return compressed("gzip", func() decompressor { return new(gzip.Reader) })
}

// Zstd decompresses one frame, or several that are joined.
func Zstd() converter.Wrapper {
	return compressed("zstd", func() decompressor {
		// Without concurrency it starts no goroutine. The options are valid.
		reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(2*converter.MaxUnwrappedBytes))
		return reader
	})
}

type decompressor interface {
	io.Reader
	Reset(io.Reader) error
}

type inflater struct {
	decompressor
	source bytes.Reader
	out    bytes.Buffer
}

func compressed(name string, newDecompressor func() decompressor) converter.Wrapper {
	pool := &sync.Pool{New: func() any { return &inflater{decompressor: newDecompressor()} }}
	return &wrapper{name: name, unwrap: func(data []byte, limit int, yield yield) error {
		f, _ := pool.Get().(*inflater)
		defer func() {
			if f.out.Cap() <= maxKeptBuffer {
				f.source.Reset(nil)
				pool.Put(f)
			}
		}()
		if err := f.inflate(data, limit); err != nil {
			return discreet.New(fmt.Sprintf("not valid %s: %v", name, err))
		}
		if f.out.Len() > limit {
			return converter.ErrUnwrapsTooFar
		}
		return yield(f.out.Bytes())
	}}
}

// inflate stops one byte past the limit.
func (f *inflater) inflate(data []byte, limit int) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	f.source.Reset(data)
	f.out.Reset()
	if err := f.Reset(&f.source); err != nil {
		return err
	}
	_, err := f.out.ReadFrom(io.LimitReader(f.decompressor, int64(limit)+1))
	return err
}
