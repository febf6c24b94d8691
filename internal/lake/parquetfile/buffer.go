package parquetfile

import "github.com/karrow-go/karrow/internal/base/recycle"

// leastRecycled is the size of the smallest recycled buffer, which is too much for a column with one value.
const leastRecycled = 256

// buffer grows in recycled memory, so that a thousand small files make little garbage.
type buffer []byte

// newBuffer is empty, and has room for size bytes.
func newBuffer(size int) buffer {
	if size < leastRecycled/2 {
		return make(buffer, 0, (size+15)&^15)
	}
	return recycle.Get(size)[:0]
}

// extend adds bytes of arbitrary content, and returns them.
func (b *buffer) extend(count int) []byte {
	size := len(*b)
	if size+count > cap(*b) {
		b.grow(count)
	}
	*b = (*b)[:size+count]
	return (*b)[size:]
}

// spare returns at least count bytes behind the content.
func (b *buffer) spare(count int) []byte {
	if len(*b)+count > cap(*b) {
		b.grow(count)
	}
	return (*b)[len(*b):cap(*b)]
}

// grow takes small steps, because the columns of a wide file all take them at once.
func (b *buffer) grow(count int) {
	grown := append(newBuffer(max(len(*b)+count, cap(*b)+cap(*b)/4, min(2*cap(*b), 4*leastRecycled))), *b...)
	b.free()
	*b = grown
}

func (b *buffer) free() {
	if cap(*b) >= leastRecycled {
		recycle.Put(*b)
	}
	*b = nil
}
