package recycle

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"unsafe"
	"weak"
)

// large keeps the buffers that a sync.Pool must not: that would hide one on each
// core, and take two collections to let go of them.
var large largeList

type largeList struct {
	mu   sync.Mutex
	idle []idleBuffer
}

type idleBuffer struct {
	first    weak.Pointer[byte]
	capacity int
}

func (l *largeList) put(buffer []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, idleBuffer{weak.Make(unsafe.SliceData(buffer)), cap(buffer)})
}

func (l *largeList) get(capacity int) []byte {
	if first := l.take(capacity); first != nil {
		return unsafe.Slice(first, capacity)
	}
	if breaksMemoryLimit(capacity) {
		runtime.GC() // which Go would start only once it has allocated
	}
	return make([]byte, capacity)
}

func (l *largeList) take(capacity int) (first *byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = slices.DeleteFunc(l.idle, func(buffer idleBuffer) bool {
		if first != nil || buffer.capacity != capacity {
			return false
		}
		first = buffer.first.Value()
		return true
	})
	return first
}

// breaksMemoryLimit reports whether the program has set a limit, and is within bytes of it.
func breaksMemoryLimit(bytes int) bool {
	samples := []metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	limit, total, released, free := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64(), samples[3].Value.Uint64()
	return total-released-free+uint64(bytes) > limit
}
