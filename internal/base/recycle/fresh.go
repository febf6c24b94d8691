package recycle

import (
	"strings"
	"unsafe"
)

// alignment is what Arrow recommends, and its own allocator gives.
const alignment = 64

// Fresh is an Arrow allocator that leaves buffers to the garbage collector, so that they
// are as safe to keep as any slice. Like [Allocator], it does not clear them.
type Fresh struct{}

// Allocate implements Arrow's memory.Allocator.
func (Fresh) Allocate(size int) []byte {
	var room strings.Builder // Its Grow is Go's only way to memory that is not cleared first.
	room.Grow(size + alignment)
	room.WriteByte(0)
	first := unsafe.StringData(room.String())
	skip := int(-uintptr(unsafe.Pointer(first)) % alignment)
	buffer := unsafe.Slice(first, size+alignment)[skip:][:size:size]
	poison(buffer)
	return buffer
}

// Reallocate implements Arrow's memory.Allocator.
func (f Fresh) Reallocate(size int, buffer []byte) []byte {
	if size <= cap(buffer) {
		return buffer[:size]
	}
	grown := f.Allocate(size)
	copy(grown, buffer)
	return grown
}

// Free implements Arrow's memory.Allocator.
func (Fresh) Free([]byte) {}
