package jsoninfer

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
)

const (
	// maxShapes bounds a survey's memory where maps are nested in maps.
	maxShapes = 500_000

	// A checker is made anew once inference has read so many bytes for each of its
	// places, so that making checkers costs a fraction of what they failed to spare.
	inferredPerPlace = 128
)

var errTooVaried = fmt.Errorf("the JSON has over %d distinct field paths; give a schema", maxShapes)

// An observer adds records to a tree of shapes.
type observer struct {
	jsonscan.Scanner
	root *shape
	// added counts new shapes since the tree was last measured.
	added         int
	refusedObject bool

	// checker is nil at first, and after members have been pooled.
	checker *checker
	// untilRenewal is how many more bytes to infer before the next checker is made.
	untilRenewal int
}

// record infers only from a record that the checker does not pass.
func (o *observer) record(payload []byte) error {
	if o.checker != nil && o.checker.passes(payload) {
		return nil
	}
	if err := o.infer(payload); err != nil {
		return err
	}
	o.untilRenewal -= len(payload)
	if o.untilRenewal < 0 {
		o.renewChecker()
	}
	return nil
}

func (o *observer) renewChecker() {
	o.settle()
	o.checker = newChecker(o.root)
	o.untilRenewal = inferredPerPlace * len(o.checker.sites)
}

// settle brings the shapes' counts up to date.
func (o *observer) settle() {
	if o.checker != nil {
		o.checker.settle()
	}
}

func (o *observer) infer(payload []byte) error {
	start, err := o.Load(payload)
	if err != nil || !o.root.learnsDespite(o.Check()) {
		return nil //nolint:nilerr // decoding reports bad records
	}
	switch first := o.Text[start]; {
	case first == 'n':
		o.root.nulls++
	case first == '{' && !o.root.takes(arrow.STRUCT):
		o.refusedObject = true
	}
	o.value(o.root, start)
	if o.added > maxShapes/4 {
		o.added = 0
		if o.root.size() > maxShapes {
			return errTooVaried
		}
	}
	return nil
}

// value notes the value at i, whose syntax has been checked, and passes over it.
func (o *observer) value(s *shape, i int) int {
	first := o.Text[i]
	switch {
	case first == '{' && s.takes(arrow.STRUCT):
		return o.object(s, i)
	case first == '[' && s.takes(arrow.LIST):
		return o.array(s, i)
	}
	end, _ := o.Skip(i, 0)
	if first == 'n' {
		return end
	}
	kind := kindOf(first)
	if kind == numberKind && (s.known == nil || s.mayOutgrow()) {
		s.observeNumber(o.Text[i:end])
	}
	if s.known == nil {
		s.scalars++
		s.note(kind, 1)
	}
	return end
}

// kindOf goes by the first byte of a value that is not null.
func kindOf(first byte) kinds {
	switch first {
	case '"':
		return textKind
	case 't', 'f':
		return boolKind
	case '[':
		return arrayKind
	case '{':
		return objectKind
	}
	return numberKind
}

func (o *observer) array(s *shape, i int) int {
	s.note(arrayKind, 1)
	s.arrays++
	if s.element == nil {
		s.element = &shape{needs: s.needs}
	}
	i, more := o.Open(i, ']')
	for more {
		i, more, _ = o.Next(o.value(s.element, i), ']')
	}
	return i
}

func (o *observer) object(s *shape, i int) int {
	s.note(objectKind, 1)
	s.objects++
	i, more := o.Open(i, '}')
	previous := &s.first
	for position := 0; more; position++ {
		name, valueAt, err := o.Key(i)
		if err != nil {
			// Half a surrogate pair names no column, but JSON text can hold it.
			s.kinds |= textKind
			i, _ = o.Skip(i, 0)
			i, more, _ = o.Next(o.value(&shape{}, jsonscan.Space(o.Text, jsonscan.Space(o.Text, i)+len(":"))), '}')
			continue
		}
		m := *previous
		if m == nil || m.name != string(name) || s.pooled != nil {
			m = s.members[string(name)]
			if m == nil {
				m = o.newMember(s, name)
			}
			*previous = m
		}
		previous = &m.next
		m.count, m.position = m.count+1, max(m.position, position)
		i, more, _ = o.Next(o.value(&m.shape, valueAt), '}')
	}
	return i
}

func (o *observer) newMember(s *shape, name []byte) *member {
	if s.isFull() { // the checker counts for members that are about to go
		o.settle()
		o.checker = nil
	}
	o.added++
	return s.member(name)
}
