// Package offsetset is the inside of an offsetrange.Subset: offsets as runs, at a byte
// or two for each run, however far apart they lie.
package offsetset

import (
	"encoding/binary"
	"errors"
	"math"
)

// Set is immutable and comparable. The zero value is no set, which is not an empty one.
type Set struct {
	exists bool
	// Each of the runs is a varint of its distance from the end of the last, or from
	// base. Its lowest bit says that another follows, with the offsets after the first.
	base int64
	runs string
}

// Run is the offsets [From, Until).
type Run struct{ From, Until int64 }

// beyond follows the last run of every set.
var beyond = Run{math.MaxInt64, math.MaxInt64}

// pop takes the first run off. It leaves a malformed set as it is.
func (s *Set) pop() Run {
	rest := []byte(s.runs[:min(len(s.runs), 2*binary.MaxVarintLen64)])
	head, size := binary.Uvarint(rest)
	if size <= 0 || head>>1 >= uint64(math.MaxInt64-s.base) {
		return beyond
	}
	from := s.base + int64(head>>1)
	run := Run{from, from + 1}
	if head&1 != 0 {
		more, moreSize := binary.Uvarint(rest[size:])
		if moreSize <= 0 || more > uint64(math.MaxInt64-run.Until) {
			return beyond
		}
		run.Until += int64(more)
		size += moreSize
	}
	s.base, s.runs = run.Until, s.runs[size:]
	return run
}

// First gives the least offset, unless the set is empty.
func (s Set) First() (offset int64, ok bool) {
	run := s.pop()
	return run.From, run != beyond
}

// Count counts the offsets in [from, until).
func (s Set) Count(from, until int64) (count int64) {
	for run := s.pop(); run.From < until; run = s.pop() {
		count += max(min(run.Until, until)-max(run.From, from), 0)
	}
	return count
}

// Cut divides the set without copying, in the time that it takes to pass the first part.
// Both parts get all of a run that lies across the cut.
func (s Set) Cut(at int64) (before, after Set) {
	for rest := s; ; {
		after = rest
		run := rest.pop()
		if run.From >= at {
			rest = after
		} else if run.Until <= at {
			continue
		}
		s.runs = s.runs[:len(s.runs)-len(rest.runs)]
		return s, after
	}
}

// Encode gives a stored form, which is empty only for the zero value.
func (s Set) Encode() []byte {
	if !s.exists {
		return nil
	}
	return append(binary.AppendUvarint(nil, uint64(s.base)), s.runs...)
}

var errMalformed = errors.New("it is cut short or out of range")

// Decode undoes [Set.Encode].
func Decode(data []byte) (Set, error) {
	if len(data) == 0 {
		return Set{}, nil
	}
	base, size := binary.Uvarint(data)
	if size <= 0 || base > math.MaxInt64 {
		return Set{}, errMalformed
	}
	s := Set{exists: true, base: int64(base), runs: string(data[size:])}
	if _, rest := s.Cut(math.MaxInt64); rest.runs != "" {
		return Set{}, errMalformed
	}
	return s, nil
}
