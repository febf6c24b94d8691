package jsondecode

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// A table also learns the names that are skipped, so that they are predicted
	// and judged once. These bound what an object used as a map can make it hold.
	maxSkippedNames    = 128
	maxSkippedNameSize = 128

	headSize = 16
)

var hashSeed = maphash.MakeSeed()

// A key is a name that a struct's objects have shown.
type key struct {
	// head is the start of literal, to compare under mask.
	head, mask [2]uint64
	// literal is the name as it is usually written, with quotes and a colon.
	literal string
	// field is nil for a name that the struct lacks.
	field *node
	// unneeded marks a name that is skipped, whether or not the struct has it.
	unneeded bool
	// next is the key that last came after this one. Producers keep their order,
	// so it usually comes again, and one comparison replaces scanning and hashing.
	next *key

	name   string
	ends   ends
	warned bool
}

// ends is the first and last eight bytes of a name, which tell short names apart.
type ends struct{ first, last uint64 }

// endsOf needs eight bytes of capacity in name.
func endsOf(name []byte) ends {
	first := binary.LittleEndian.Uint64(name[:8])
	if len(name) < 8 {
		return ends{first: first & (1<<(8*uint(len(name))&63) - 1)}
	}
	return ends{first, binary.LittleEndian.Uint64(name[len(name)-8:])}
}

// startsAt compares the first headSize bytes of the literal.
func (k *key) startsAt(text []byte, i int) bool {
	head := text[i : i+headSize]
	return binary.LittleEndian.Uint64(head)&k.mask[0] == k.head[0] && binary.LittleEndian.Uint64(head[8:])&k.mask[1] == k.head[1]
}

func (k *key) standsAt(text []byte, i int) bool {
	return i+len(k.literal) <= len(text) && string(text[i:i+len(k.literal)]) == k.literal
}

// keyTable finds the fields of a struct by name.
type keyTable struct {
	// start comes before an object's first key, and stranger stands for the names not learnt.
	// Those of them that are not needed have unneededStranger.
	start, stranger, unneededStranger key

	slots []*key
	shift uint
	room  int
	// byFolded has the fields' names, by their lower case.
	byFolded map[string]string
	folded   []byte
}

func (t *keyTable) init(fields int) {
	size := bits.Len(uint(2 * (fields + maxSkippedNames)))
	t.slots, t.shift, t.room = make([]*key, 1<<size), uint(64-size), maxSkippedNames
	t.byFolded = make(map[string]string, fields)
	t.stranger.head[0] = 1 // under an empty mask, it matches nothing
	t.start.next, t.stranger.next = &t.stranger, &t.stranger
	t.unneededStranger = t.stranger
	t.unneededStranger.unneeded = true
}

// slot returns where name is, or belongs. It needs eight bytes of capacity in name.
func (t *keyTable) slot(name []byte) **key {
	const oddA, oddB = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	e := endsOf(name)
	hash := (e.first + e.last*oddB + uint64(len(name))) * oddA
	if len(name) > headSize {
		hash = maphash.Bytes(hashSeed, name)
	}
	for i := int(hash >> (t.shift & 63)); ; i = (i + 1) & (len(t.slots) - 1) {
		k := t.slots[i]
		if k == nil || k.ends == e && len(k.name) == len(name) && (len(name) <= headSize || k.name == string(name)) {
			return &t.slots[i]
		}
	}
}

func (t *keyTable) newKey(name []byte, field *node) *key {
	k := &key{name: string(name), ends: endsOf(name), field: field, next: &t.stranger, head: t.stranger.head}
	needsEscape := func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }
	if strings.ContainsFunc(k.name, needsEscape) {
		return k
	}
	k.literal = `"` + k.name + `":`
	var head, mask [headSize]byte
	for i := range copy(head[:], k.literal) {
		mask[i] = 0xff
	}
	for i := range k.head {
		k.head[i], k.mask[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	return k
}

// addField reports false if the name is taken.
func (t *keyTable) addField(name string, field *node) bool {
	padded := append(make([]byte, 0, len(name)+8), name...)
	slot := t.slot(padded)
	if *slot != nil {
		return false
	}
	*slot = t.newKey(padded, field)
	if field.column.Unneeded {
		(*slot).field, (*slot).unneeded = nil, true
		return true
	}
	t.byFolded[string(t.fold(padded))] = name
	return true
}

// addSkipped learns a name that the struct lacks, if there is room.
func (t *keyTable) addSkipped(slot **key, name []byte, unneeded bool) *key {
	hasRoom := t.room > 0 && len(name) <= maxSkippedNameSize
	switch {
	case hasRoom:
		t.room--
		*slot = t.newKey(name, nil)
		(*slot).unneeded = unneeded
		return *slot
	case unneeded:
		return &t.unneededStranger
	}
	return &t.stranger
}

// nearMiss returns the field whose name differs from name only in letter case.
func (t *keyTable) nearMiss(name []byte) (field string, found bool) {
	field, found = t.byFolded[string(t.fold(name))]
	return field, found
}

func (t *keyTable) fold(name []byte) []byte {
	t.folded = t.folded[:0]
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		t.folded, name = utf8.AppendRune(t.folded, unicode.ToLower(r)), name[size:]
	}
	return t.folded
}
