package jsonscan

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Kinds is a set of JSON's kinds of value.
type Kinds uint8

// The kinds of value. A Fraction is a number with a point or an exponent.
const (
	Null Kinds = 1 << iota
	Bool
	Integer
	Fraction
	Text
	Object
	Array
	// Unusual marks a Text with an escape, and a number that has an exponent or exceeds its place's [Digits].
	Unusual

	AnyKind = Unusual - 1
)

// A Place is where values stand in records: the top, a member of an object, or the elements of an array.
type Place uint16

const (
	// Nowhere takes no value. What is added to a full route leads here.
	Nowhere Place = iota
	// Anywhere takes any value, and reports none.
	Anywhere
	// Top is the place of the record itself.
	Top

	// objectEnd stands in a hint for the closing brace.
	objectEnd Place = math.MaxUint16
)

const (
	maxPlaces   = 1 << 14
	maxNameSize = 1 << 10
	maxTokens   = 1 << 16
	// vectorSize is how many bytes are compared at once.
	vectorSize = 32
	// slack is how far a walk may read beyond a record.
	slack = 3 * vectorSize
)

// Digits are the most that a usual number has: before its point, not counting a
// lone zero; after it, not counting zeros at the end; and, if it has a point, in all.
type Digits struct{ Whole, Fraction, Total uint8 }

// A Rule says which values may stand at a place.
type Rule struct {
	// LastPosition is how many members may come before it in an object.
	LastPosition int32
	// Element is the place of an array's elements. Other is that of the members
	// that have none of their own; it may only be Anywhere if none has.
	Element, Other Place
	Takes          Kinds
	// Reports are the kinds for which a walk gives a [Token].
	Reports Kinds
	Digits  Digits
}

// Opaque is the rule of a place that takes anything, and has no places inside it.
func Opaque(reports Kinds) Rule {
	return Rule{LastPosition: math.MaxInt32, Element: Anywhere, Other: Anywhere, Takes: AnyKind, Reports: reports}
}

// A Token is a value that a walk has passed. That of an object or array comes after those inside it.
type Token struct {
	Place Place
	Kind  Kinds
	// Whole is how many digits a number has before its point.
	Whole      uint8
	Start, End uint32
}

// A hint is the text that last led to a member's value, such as `, "id": `, or out of the
// object. Producers keep their order, so one comparison usually replaces scanning and hashing.
type hint struct {
	text [vectorSize]byte
	mask uint32 // a bit for each byte of text that counts
	size uint16
	next Place
}

// noHint matches only a zero byte, and leads nowhere.
var noHint = hint{mask: 1}

// A stop is all that a route keeps for a place. Its size is a power of two, for the assembly.
type stop struct {
	// first is for the start of an object here, and after for the end of a member's value here.
	after           hint
	rule            Rule
	visits, objects int64
	first           hint
	nameAt          uint32
	nameSize        uint16
	place, parent   Place
	hasMembers      bool
}

// A Route is the places that records are expected to have, with a rule for each.
// Walking a record along it checks the record in one quick pass. A route serves
// one goroutine at a time.
type Route struct {
	stops []stop
	// slots is a hash table of the members, by parent and name.
	slots []Place
	shift uint64
	// names ends with room to read a vector.
	names  []byte
	tokens []Token
	padded []byte
}

// NewRoute returns a route whose [Top] takes nothing yet.
func NewRoute() *Route {
	r := &Route{names: make([]byte, vectorSize)}
	for range Top + 1 {
		r.Add()
	}
	r.SetRule(Anywhere, Opaque(0))
	return r
}

// Len is the number of places, which count from zero.
func (r *Route) Len() int { return len(r.stops) }

// Add makes a place, for a rule's Element or Other. It takes nothing yet.
func (r *Route) Add() Place {
	if len(r.stops) == maxPlaces {
		return Nowhere
	}
	place := Place(len(r.stops))
	r.stops = append(r.stops, stop{place: place, first: noHint, after: noHint})
	return place
}

// AddMember makes the place of a name, new to parent, in the objects there. If it
// gives Nowhere, or if the route has been walked, parent's rule must have no Other.
func (r *Route) AddMember(parent Place, name string) Place {
	if parent == Nowhere || len(name) > maxNameSize {
		return Nowhere
	}
	place := r.Add()
	if place == Nowhere {
		return Nowhere
	}
	nameAt := len(r.names) - vectorSize
	r.names = append(append(r.names[:nameAt], name...), make([]byte, vectorSize)...)
	s := &r.stops[place]
	s.parent, s.nameAt, s.nameSize = parent, uint32(nameAt), uint16(len(name))
	r.stops[parent].hasMembers = true
	if r.tokens != nil { // it has been walked
		r.forgetDeadEnds(parent)
	}
	if 4*len(r.stops) <= len(r.slots) {
		r.index(s)
		return place
	}
	size := bits.Len(uint(8 * len(r.stops)))
	r.slots, r.shift = make([]Place, 1<<size), uint64(64-size)
	for i := range r.stops {
		if r.stops[i].parent != Nowhere {
			r.index(&r.stops[i])
		}
	}
	return place
}

// forgetDeadEnds drops the hints that were learnt from names which parent lacked.
func (r *Route) forgetDeadEnds(parent Place) {
	r.stops[parent].first = noHint
	for i := range r.stops {
		if s := &r.stops[i]; s.parent == parent && s.after.next == Nowhere {
			s.after = noHint
		}
	}
}

func (r *Route) index(s *stop) { *r.slot(s.parent, r.nameOf(s)) = s.place }

func (r *Route) nameOf(s *stop) []byte { return r.names[s.nameAt:][:s.nameSize] }

const hashFactor = 0x9e3779b97f4a7c15

// slot returns where a member is, or belongs. It needs eight bytes of capacity in name.
func (r *Route) slot(parent Place, name []byte) *Place {
	last := max(len(name)-8, 0)
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(name[at : at+8]) }
	mixed := word(0)
	if len(name) < 8 {
		mixed &= 1<<(8*len(name)) - 1
	} else {
		mixed += bits.RotateLeft64(word(last/2), 21) + bits.RotateLeft64(word(last), 43)
	}
	mixed ^= mixed >> 32
	for i := int((mixed + uint64(parent)<<20) * hashFactor >> r.shift); ; i = (i + 1) & (len(r.slots) - 1) {
		s := &r.stops[r.slots[i]]
		if s.place == Nowhere || s.parent == parent && string(r.nameOf(s)) == string(name) {
			return &r.slots[i]
		}
	}
}

// SetRule says what a place takes.
func (r *Route) SetRule(place Place, rule Rule) {
	if place != Nowhere {
		r.stops[place].rule = rule
	}
}

// SetDigits changes that part of a place's rule.
func (r *Route) SetDigits(place Place, digits Digits) { r.stops[place].rule.Digits = digits }

// TakeCounts returns how many values, and how many objects among them, [Route.Count]
// has found at a place since the last call.
func (r *Route) TakeCounts(place Place) (values, objects int64) {
	s := &r.stops[place]
	values, objects = s.visits, s.objects
	s.visits, s.objects = 0, 0
	return values, objects
}

// Pad returns the record with enough capacity for a walk, which reads ahead into it.
// If that takes a copy, the copy is valid until the next call.
func (r *Route) Pad(record []byte) []byte {
	if cap(record)-len(record) >= slack {
		return record
	}
	r.padded = append(slices.Grow(r.padded[:0], len(record)+slack), record...)
	return r.padded
}

// Walk reports whether a record is JSON in UTF-8 that keeps to the rules. It also
// gives up at what is rare: a byte-order mark, an escape in a name, NaN, a number of
// over 30 digits, and too many tokens. The tokens are valid until the next walk.
func (r *Route) Walk(record []byte) (tokens []Token, ok bool) { return r.walk(record, 0) }

// Count is [Route.Walk] that also counts the values of a record that passes.
func (r *Route) Count(record []byte) (tokens []Token, ok bool) {
	tokens, ok = r.walk(record, 1)
	if !ok {
		r.walk(record, -1) // it gives up at the same value
	}
	return tokens, ok
}

// walk adds step to the counts of the places that it comes to.
func (r *Route) walk(record []byte, step int64) ([]Token, bool) {
	if len(record) > math.MaxInt32 {
		return nil, false
	}
	if most := min(len(record)/2+1, maxTokens); len(r.tokens) < most {
		r.tokens = make([]Token, min(2*most, maxTokens))
	}
	var count int
	if Vectorized {
		count = walkVectors(r, r.Pad(record), step)
	} else {
		count = walkWords(r, r.Pad(record), step)
	}
	if count < 0 {
		return nil, false
	}
	return r.tokens[:count], true
}
