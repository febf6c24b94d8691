package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	containerMagic = "Obj\x01"
	syncSize       = 16
)

var (
	errNoContainer    = discreet.New("it does not start as an Avro container file does")
	errShortContainer = discreet.New("the Avro container is cut short or malformed")
	errSync           = discreet.New("a block of the Avro container does not end in its sync marker")
	errBlockSize      = discreet.New("a block of the Avro container has more bytes than its rows")
	errChecksum       = discreet.New("a block of the Avro container fails its checksum")

	headerNode = &node{kind: kindMap}
)

// Container is an object container file. It borrows the bytes that it was opened from.
type Container struct {
	// Schema is the text of the writer's.
	Schema       []byte
	codec        string
	sync, blocks []byte
}

// OpenContainer reads the header.
func OpenContainer(data []byte) (c Container, err error) {
	if !bytes.HasPrefix(data, []byte(containerMagic)) {
		return c, errNoContainer
	}
	at := len(containerMagic)
	for left := int64(0); ; left-- {
		if left == 0 {
			if left, at, err = readBlock(headerNode, data, at); err != nil {
				return c, errShortContainer
			}
		}
		if left == 0 {
			break
		}
		var key, value []byte
		key, at = readBytes(data, at)
		if at >= 0 {
			value, at = readBytes(data, at)
		}
		switch {
		case at < 0:
			return c, errShortContainer
		case string(key) == "avro.schema":
			c.Schema = value
		case string(key) == "avro.codec":
			c.codec = string(value)
		}
	}
	if len(data)-at < syncSize || c.Schema == nil {
		return c, errShortContainer
	}
	c.sync, c.blocks = data[at:at+syncSize], data[at+syncSize:]
	return c, nil
}

// Each yields the rows, which are borrowed. Its blocks may expand to limit bytes in all.
func (c Container) Each(writer *Schema, limit int, yield func(row []byte) error) error {
	for at := 0; at < len(c.blocks); at += syncSize {
		var count int64
		var block []byte
		count, at = readLong(c.blocks, at)
		if at >= 0 {
			block, at = readBytes(c.blocks, at)
		}
		if at < 0 || count < 0 {
			return errShortContainer
		}
		if !bytes.HasPrefix(c.blocks[at:], c.sync) {
			return errSync
		}
		block, err := c.expand(block, limit)
		if err != nil {
			return err
		}
		limit -= len(block)
		for range count {
			end, err := skip(writer.root, block, 0, 0)
			if err == nil {
				err = yield(block[:end])
			}
			if err != nil {
				return err
			}
			block = block[end:]
		}
		if len(block) > 0 {
			return errBlockSize
		}
	}
	return nil
}

func (c Container) expand(block []byte, limit int) ([]byte, error) {
	var source io.Reader
	switch c.codec {
	case "", "null":
		return block, nil
	case "snappy":
		return expandSnappy(block, limit)
	case "deflate":
		source = flate.NewReader(bytes.NewReader(block))
	case "bzip2":
		source = bzip2.NewReader(bytes.NewReader(block))
	case "zstandard":
		frames, err := zstd.NewReader(bytes.NewReader(block), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(converter.MaxUnwrappedBytes))
		if err != nil {
			return nil, err
		}
		defer frames.Close()
		source = frames
	default:
		return nil, fmt.Errorf("the Avro container's codec %.40q is none of null, deflate, snappy, zstandard and bzip2", c.codec)
	}
	expanded, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(expanded) > limit {
		return nil, converter.ErrUnwrapsTooFar
	}
	if err != nil {
		return nil, fmt.Errorf("a %s block of the Avro container: %w", c.codec, err)
	}
	return expanded, nil
}

func expandSnappy(block []byte, limit int) ([]byte, error) {
	if len(block) < crc32.Size {
		return nil, errShortContainer
	}
	compressed, sum := block[:len(block)-crc32.Size], block[len(block)-crc32.Size:]
	if size, err := snappy.DecodedLen(compressed); err == nil && size > limit {
		return nil, converter.ErrUnwrapsTooFar
	}
	expanded, err := snappy.Decode(nil, compressed)
	if err != nil {
		return nil, fmt.Errorf("a snappy block of the Avro container: %w", err)
	}
	if crc32.ChecksumIEEE(expanded) != binary.BigEndian.Uint32(sum) {
		return nil, errChecksum
	}
	return expanded, nil
}
