package kclient

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

var errMalformed = errors.New("malformed response")

// frame reads the fields of one response from the connection. Its first error
// sticks, and later reads give zeros.
type frame struct {
	conn     net.Conn
	socket   *socket // beneath conn
	patience time.Duration
	left     int
	flexible bool
	err      error
	scratch  [16]byte
}

// has checks that n more bytes belong to the response.
func (f *frame) has(n int) bool {
	if f.err == nil && (n < 0 || n > f.left) {
		f.err = fmt.Errorf("%w: a field of %d bytes where %d are left", errMalformed, n, f.left)
	}
	return f.err == nil
}

// fill reads len(p) bytes. A slow link is not silence, so long reads renew the deadline.
func (f *frame) fill(p []byte) {
	const renewEvery = 1 << 20
	for len(p) > 0 && f.has(len(p)) {
		step := min(len(p), renewEvery)
		if step > 16<<10 {
			_ = f.conn.SetReadDeadline(time.Now().Add(f.patience)) // the read fails too, if this does
		}
		_, f.err = io.ReadFull(f.conn, p[:step])
		p, f.left = p[step:], f.left-step
	}
	if f.err != nil {
		clear(p)
	}
}

func (f *frame) next(n int) []byte {
	field := f.scratch[:n]
	f.fill(field)
	if f.err != nil {
		clear(field)
	}
	return field
}

func (f *frame) skip(n int) {
	if 0 <= n && n <= len(f.scratch) {
		f.fill(f.scratch[:n])
	} else if f.has(n) {
		_, f.err = io.CopyN(io.Discard, f.conn, int64(n))
		f.left -= n
	}
}

func (f *frame) int16() int16 { return int16(binary.BigEndian.Uint16(f.next(2))) }
func (f *frame) int32() int32 { return int32(binary.BigEndian.Uint32(f.next(4))) }
func (f *frame) int64() int64 { return int64(binary.BigEndian.Uint64(f.next(8))) }

// ReadByte serves [binary.ReadUvarint].
func (f *frame) ReadByte() (byte, error) {
	b := f.next(1)[0]
	return b, f.err
}

func (f *frame) uvarint() int {
	value, err := binary.ReadUvarint(f)
	if f.err == nil && (err != nil || value >= 1<<31) {
		f.err = fmt.Errorf("%w: a length is out of range", errMalformed)
	}
	if f.err != nil {
		return 0
	}
	return int(value)
}

// length reads the size of an array or of bytes. Null counts as empty.
func (f *frame) length() (n int) {
	if f.flexible {
		n = f.uvarint() - 1
	} else {
		n = int(f.int32())
	}
	if n <= 0 || !f.has(n) {
		return 0
	}
	return n
}

func (f *frame) string() string {
	var n int
	if f.flexible {
		n = f.length()
	} else {
		n = max(int(f.int16()), 0)
	}
	text := make([]byte, min(n, 1<<15))
	f.fill(text)
	f.skip(n - len(text))
	return string(text)
}

func (f *frame) skipTags() {
	if !f.flexible {
		return
	}
	for count := f.uvarint(); count > 0 && f.err == nil; count-- {
		f.uvarint()
		f.skip(f.uvarint())
	}
}
