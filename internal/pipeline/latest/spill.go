package latest

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"slices"

	"github.com/karrow-go/karrow/internal/base/durable"
	"github.com/karrow-go/karrow/internal/base/recycle"
)

const buckets, bucketBufferBytes = 64, 32 << 10

// spill is entries in a temporary file, in buckets by their keys' hashes. All are written
// before any is read. Keys may be confidential, so the file is encrypted under a
// secret that exists only here.
type spill struct {
	file    *durable.Scratch
	size    int64
	seed    maphash.Seed
	secret  cipher.Block
	buckets [buckets]bucket
}

// bucket is one encrypted stream, whose pieces lie among those of the others.
type bucket struct {
	spill   *spill
	buffer  *bufio.Writer
	stream  cipher.Stream
	pieces  []piece
	entries int64
}

type piece struct{ at, size int64 }

func openEncrypted(dir string) (*durable.Scratch, cipher.Block, error) {
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // It never fails.
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, nil, err
	}
	file, err := durable.OpenScratch(dir)
	return file, block, err
}

func openSpill(dir string) (*spill, error) {
	file, block, err := openEncrypted(dir)
	if err != nil {
		return nil, err
	}
	s := &spill{file: file, seed: maphash.MakeSeed(), secret: block}
	for i := range s.buckets {
		b := &s.buckets[i]
		*b = bucket{spill: s, buffer: bufio.NewWriterSize(b, bucketBufferBytes), stream: s.keystream(i)}
	}
	return s, nil
}

func (s *spill) keystream(bucket int) cipher.Stream {
	counter := [aes.BlockSize]byte{byte(bucket)}
	return cipher.NewCTR(s.secret, counter[:])
}

func (s *spill) write(entries iter.Seq[entry]) error {
	for e := range entries {
		b := &s.buckets[maphash.Bytes(s.seed, e.key())%buckets]
		b.entries++
		if _, err := b.buffer.Write(e); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) Write(data []byte) (int, error) {
	encrypted := recycle.Get(len(data))
	defer recycle.Put(encrypted)
	b.stream.XORKeyStream(encrypted, data)
	n, err := b.spill.file.Write(encrypted)
	b.pieces = append(b.pieces, piece{b.spill.size, int64(n)})
	b.spill.size += int64(n)
	return n, err
}

// read lends a bucket's keys to add. It can be called once for each.
func (s *spill) read(index int, add func([]byte, mark) error) error {
	b := &s.buckets[index]
	if err := b.buffer.Flush(); err != nil {
		return fmt.Errorf("writing keys to a temporary file: %w", err)
	}
	b.buffer = nil
	pieces := make([]io.Reader, len(b.pieces))
	for i, p := range b.pieces {
		pieces[i] = io.NewSectionReader(s.file, p.at, p.size)
	}
	plain := bufio.NewReaderSize(cipher.StreamReader{S: s.keystream(index), R: io.MultiReader(pieces...)}, bucketBufferBytes)
	e := make(entry, headBytes)
	for range b.entries {
		_, err := io.ReadFull(plain, e[:headBytes])
		if err == nil {
			e = slices.Grow(e[:headBytes], e.size()-headBytes)[:e.size()]
			_, err = io.ReadFull(plain, e.key())
		}
		if err != nil {
			return fmt.Errorf("reading keys from a temporary file: %v", err) //nolint:errorlint // its EOF is not the end of ours
		}
		if err := add(e.key(), e.mark()); err != nil {
			return err
		}
	}
	return nil
}
