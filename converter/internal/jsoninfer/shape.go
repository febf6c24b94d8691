package jsoninfer

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
)

// maxFields is the most names that an object may show and still be a struct.
const maxFields = 1000

// kinds is a set of JSON types.
type kinds uint8

const (
	boolKind kinds = 1 << iota
	numberKind
	textKind
	arrayKind
	objectKind

	kindCount = iota
)

// A shape sums up the values seen at one place in the records.
type shape struct {
	// known is the field that an earlier survey fixed, if any.
	known *arrow.Field
	needs need.Fields
	// skipped marks a member that is not needed. It counts as known, and is not looked into.
	skipped bool
	// strangers counts the skipped members that no earlier survey fixed.
	strangers int

	kinds                  kinds
	objects                int64
	scalars, arrays, nulls int64 // only exact at the root
	numbers                numbers
	element                *shape
	// holdsLarge says that a known BIGINT has had a number which fits it, and might not a DOUBLE.
	holdsLarge bool
	// tally counts the values of each kind, where the field is not known.
	tally [kindCount]int64

	members map[string]*member
	// first is the member that the last object began with.
	first *member
	// pooled stands for all the members that are not known, once there are too many.
	pooled *member
}

type member struct {
	shape
	name  string
	count int64
	// position is the latest place among its siblings, which optional ones cannot disturb.
	position int
	// next last came after it, and probably will again.
	next *member
	// declared says that a schema names it, so that its name is not data.
	declared bool
}

// note counts values of one kind.
func (s *shape) note(kind kinds, count int64) {
	s.kinds |= kind
	s.tally[bits.TrailingZeros8(uint8(kind))] += count
}

// commonest is the kind that most values have had, or none.
func (s *shape) commonest() (kind kinds, count int64) {
	count = slices.Max(s.tally[:])
	return s.kinds & (1 << slices.Index(s.tally[:], count)), count
}

func knownShape(field arrow.Field, needs need.Fields) *shape {
	s := &shape{known: &field, needs: needs}
	switch t := field.Type.(type) {
	case *arrow.MapType:
		s.pooled = &member{shape: *knownShape(t.ItemField(), needs)}
		s.needs = need.Fields{} // of its keys
	case *arrow.ListType:
		s.element = knownShape(t.ElemField(), needs)
	case *arrow.StructType:
		s.members = make(map[string]*member, t.NumFields())
		for _, child := range t.Fields() {
			switch inner := needs.Field(child.Name); {
			case typed.Format(child) == typed.OthersFormat:
				s.pooled = &member{shape: *knownShape(typed.JSONText(), need.Fields{})}
			case inner.Any():
				s.members[typed.Source(child)] = &member{shape: *knownShape(child, inner), name: typed.Source(child)}
			default:
				s.members[typed.Source(child)] = &member{shape: shape{known: &child, skipped: true}, name: typed.Source(child)}
			}
		}
	}
	return s
}

// declare marks the members that a schema's type has.
func (s *shape) declare(dataType arrow.DataType) {
	switch t := dataType.(type) {
	case *arrow.MapType:
		if s.pooled != nil {
			s.pooled.declare(t.ItemType())
		}
	case *arrow.ListType:
		if s.element != nil {
			s.element.declare(t.Elem())
		}
	case *arrow.StructType:
		for _, child := range t.Fields() {
			if m := s.members[typed.Source(child)]; m != nil {
				m.declared = true
				m.declare(child.Type)
			}
		}
	}
}

// takes reports whether the members of an object (STRUCT) or array (LIST) are of interest.
func (s *shape) takes(container arrow.Type) bool {
	if s.known == nil {
		return true
	}
	id := s.known.Type.ID()
	return !s.skipped && (id == container || id == arrow.MAP && container == arrow.STRUCT)
}

// member returns where to note the values of a name that members lacks.
func (s *shape) member(name []byte) *member {
	needs := s.needs.Source(string(name))
	if !needs.Any() {
		return s.stranger(name)
	}
	if s.isFull() {
		s.pool()
	}
	if s.pooled != nil {
		return s.pooled
	}
	if s.members == nil {
		s.members = map[string]*member{}
	}
	m := &member{shape: shape{needs: needs}, name: string(name)}
	s.members[m.name] = m
	return m
}

// isFull reports whether one more name makes it pool its members.
func (s *shape) isFull() bool { return s.pooled == nil && len(s.members)-s.strangers >= maxFields }

// pool stops telling apart the members that are not known.
func (s *shape) pool() {
	if s.pooled != nil {
		return
	}
	s.pooled = &member{}
	for name, m := range s.members {
		if m.known == nil {
			s.pooled.merge(&m.shape)
			delete(s.members, name)
		}
	}
}

// merge adds what other has seen, and shares nothing with it.
func (s *shape) merge(other *shape) {
	s.kinds |= other.kinds
	s.scalars, s.arrays, s.objects = s.scalars+other.scalars, s.arrays+other.arrays, s.objects+other.objects
	s.nulls += other.nulls
	s.numbers.merge(other.numbers)
	s.holdsLarge = s.holdsLarge || other.holdsLarge
	for i, count := range other.tally {
		s.tally[i] += count
	}
	if other.element != nil {
		if s.element == nil {
			s.element = &shape{needs: s.needs}
		}
		s.element.merge(other.element)
	}
	if other.pooled != nil {
		s.pool()
		s.pooled.merge(&other.pooled.shape)
	}
	for name, theirs := range other.members {
		ours := s.members[name]
		if ours == nil {
			ours = s.member([]byte(name))
		}
		ours.count, ours.position = ours.count+theirs.count, max(ours.position, theirs.position)
		ours.merge(&theirs.shape)
	}
}

func (s *shape) children(yield func(*shape) bool) {
	if s.element != nil && !yield(s.element) || s.pooled != nil && !yield(&s.pooled.shape) {
		return
	}
	for _, m := range s.members {
		if !yield(&m.shape) {
			return
		}
	}
}

func (s *shape) size() int {
	size := 1
	for child := range s.children {
		size += child.size()
	}
	return size
}

// showsNewField reports whether a member that is not known needs a column. If none
// does the type stays, so that surveying the same records again changes nothing.
func (s *shape) showsNewField() bool {
	for child := range s.children {
		if child.known == nil && !child.blank() {
			return true
		}
	}
	return s.pooled != nil || s.dropsMember()
}

// blank reports whether it has held nothing but nulls, objects and arrays.
func (s *shape) blank() bool {
	for child := range s.children {
		if !child.blank() {
			return false
		}
	}
	return s.kinds&^(arrayKind|objectKind) == 0 && !s.dropsMember()
}
