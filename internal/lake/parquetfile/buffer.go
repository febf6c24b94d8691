package parquetfile

import "github.com/karrow-go/karrow/internal/base/recycle"

// buffer grows in recycled memory, so that a thousand small files make little garbage.
type buffer []byte

// extend adds bytes of arbitrary content, and returns them.
func (b *buffer) extend(count int) []byte {
	size := len(*b)
	if size+count > cap(*b) {
		b.grow(count)
	}
	*b = (*b)[:size+count]
	return (*b)[size:]
}

func (b *buffer) grow(count int) {
	grown := recycle.Get(max(len(*b)+count, 2*cap(*b)))
	grown = grown[:copy(grown, *b)]
	b.free()
	*b = grown
}

func (b *buffer) repeat(value byte, count int) {
	added := b.extend(count)
	filled := min(count, 16)
	for i := range filled {
		added[i] = value
	}
	for filled < count {
		filled += copy(added[filled:], added[:filled])
	}
}

func (b *buffer) free() {
	if cap(*b) > 0 {
		recycle.Put(*b)
	}
	*b = nil
}
