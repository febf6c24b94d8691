package offsetset

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Builder makes a set of distinct offsets that come in any order. The zero value is empty.
type Builder struct {
	loose []int64
	// packed has sets of falling sizes, so that each offset is merged only a few times.
	packed []Set
}

// Add takes eight bytes until the next [Builder.Pack].
func (b *Builder) Add(offset int64) { b.loose = append(b.loose, offset) }

// AddAll adds a set's offsets.
func (b *Builder) AddAll(set Set) { b.packed = append(b.packed, set) }

// Pack shrinks what has been added.
func (b *Builder) Pack() {
	if len(b.loose) == 0 {
		return
	}
	slices.Sort(b.loose)
	var w writer
	for _, offset := range b.loose {
		w.add(Run{offset, offset + 1})
	}
	set := w.finish()
	for len(b.packed) > 0 && len(b.packed[len(b.packed)-1].runs) < len(set.runs)*3/2 {
		set = union(b.takeSmallest(), set)
	}
	b.loose, b.packed = nil, append(b.packed, set)
}

// Finish empties the builder.
func (b *Builder) Finish() Set {
	b.Pack()
	set := Set{exists: true}
	for len(b.packed) > 0 {
		set = union(b.takeSmallest(), set)
	}
	set.runs = strings.Clone(set.runs) // without the room that was left over
	return set
}

func (b *Builder) takeSmallest() Set {
	last := len(b.packed) - 1
	set := b.packed[last]
	b.packed = slices.Delete(b.packed, last, last+1)
	return set
}

func union(a, b Set) Set {
	var w writer
	w.runs.Grow(len(a.runs) + len(b.runs))
	for ofA, ofB := a.pop(), b.pop(); ofA != beyond || ofB != beyond; {
		if ofA.From < ofB.From {
			w.add(ofA)
			ofA = a.pop()
		} else {
			w.add(ofB)
			ofB = b.pop()
		}
	}
	return w.finish()
}

// writer takes runs in order, and joins those that touch.
type writer struct {
	runs    strings.Builder
	written int64 // the end of the last run in runs
	open    Run
}

func (w *writer) add(run Run) {
	if run.From > w.open.Until {
		w.flush()
		w.open.From = run.From
	}
	w.open.Until = run.Until
}

func (w *writer) flush() {
	var room [2 * binary.MaxVarintLen64]byte
	distance := uint64(w.open.From-w.written) << 1
	switch size := w.open.Until - w.open.From; size {
	case 0:
		return
	case 1:
		w.runs.Write(binary.AppendUvarint(room[:0], distance))
	default:
		w.runs.Write(binary.AppendUvarint(binary.AppendUvarint(room[:0], distance|1), uint64(size-1)))
	}
	w.written = w.open.Until
}

func (w *writer) finish() Set {
	w.flush()
	return Set{exists: true, runs: w.runs.String()}
}
