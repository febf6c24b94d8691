// Package recycle keeps freed byte buffers for reuse, which saves clearing
// them and collecting them. Unused buffers are left to the garbage collector.
package recycle

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Sizes are rounded up to one of four steps per power of two, so that at most
// a fifth of a buffer is wasted.
const (
	minShift     = 8
	maxShift     = 28
	stepsPerSize = 4
	// maxPooled is the largest buffer that is not [large].
	maxPooled = 4 << 20
)

// A pool holds the address of each buffer's first byte: a slice would have to be boxed.
var pools [(maxShift-minShift)*stepsPerSize + 1]sync.Pool

func class(size int) (index, capacity int) {
	if size <= 1<<minShift {
		return 0, 1 << minShift
	}
	shift := bits.Len(uint(size-1)) - 1
	step := 1 << shift / stepsPerSize
	steps := (size - 1<<shift + step - 1) / step
	return (shift-minShift)*stepsPerSize + steps, 1<<shift + steps*step
}

// Get returns a buffer of the given length, with arbitrary contents.
func Get(size int) []byte {
	index, capacity := class(size)
	if capacity > maxPooled {
		return large.get(capacity)[:size]
	}
	if first, ok := pools[index].Get().(*byte); ok {
		return unsafe.Slice(first, capacity)[:size]
	}
	return make([]byte, size, capacity)
}

// Put takes back a buffer from [Get]. Nothing may refer to it afterwards.
func Put(buffer []byte) {
	index, capacity := class(cap(buffer))
	if capacity != cap(buffer) {
		return
	}
	poison(buffer[:capacity])
	if capacity > maxPooled {
		large.put(buffer)
	} else {
		pools[index].Put(unsafe.SliceData(buffer))
	}
}

// Allocator is an Arrow allocator of recycled buffers. It does not clear them,
// so it must not be given to Arrow's builders.
type Allocator struct{}

// Allocate implements Arrow's memory.Allocator.
func (Allocator) Allocate(size int) []byte { return Get(size) }

// Reallocate implements Arrow's memory.Allocator.
func (Allocator) Reallocate(size int, buffer []byte) []byte {
	if size <= cap(buffer) {
		return buffer[:size]
	}
	grown := Get(size)
	copy(grown, buffer)
	Put(buffer)
	return grown
}

// Free implements Arrow's memory.Allocator.
func (Allocator) Free(buffer []byte) { Put(buffer) }

// Cleared is an [Allocator] that Arrow's builders can use: its memory is zeroed.
type Cleared struct{ Allocator }

// Allocate implements Arrow's memory.Allocator.
func (Cleared) Allocate(size int) []byte {
	buffer := Get(size)
	clear(buffer)
	return buffer
}

// Reallocate implements Arrow's memory.Allocator.
func (c Cleared) Reallocate(size int, buffer []byte) []byte {
	grown := c.Allocator.Reallocate(size, buffer)
	clear(grown[min(len(buffer), size):])
	return grown
}

// Choose gives the allocator for Kafka's columns, which need no zeroing, and the
// one for decoders. A caller's own allocator serves as both.
func Choose(own memory.Allocator, reuse bool) (raw, decoded memory.Allocator) {
	switch {
	case own != nil:
		return own, own
	case reuse:
		return Allocator{}, Cleared{}
	}
	return Fresh{}, memory.DefaultAllocator
}
