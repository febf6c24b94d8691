package jsoninfer

import (
	"context"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// findings is a shape on its way to another process, with all that merge takes from it.
type findings struct {
	Kinds                           kinds
	Objects, Scalars, Arrays, Nulls int64
	Tally                           [kindCount]int64

	NotInt64, NotFloat64, NotDecimal, NotInteger, HoldsLarge bool
	Whole, Scale                                             int

	Element, Pooled *findings
	Members         map[string]*findings
	// These are for a member.
	Count    int64
	Position int
}

// Findings gives what has been observed, for Absorb in a survey that was made alike.
func (s *Survey) Findings(context.Context) (data []byte, ok bool) {
	root := s.seen()
	data, err := json.Marshal(findingsOf(root))
	return data, err == nil && hasValidNames(root) && !s.RefusesObjects()
}

// Absorb has the effect of observing the records that another survey has.
func (s *Survey) Absorb(_ context.Context, data []byte) error {
	var found findings
	if err := json.Unmarshal(data, &found); err != nil {
		return fmt.Errorf("another survey's findings: %w", err)
	}
	o := s.borrow()
	defer s.giveBack(o)
	o.settle()
	o.checker = nil // as members may be pooled
	o.root.merge(found.shape())
	if o.root.size() > maxShapes {
		return errTooVaried
	}
	return nil
}

// hasValidNames reports whether JSON keeps all the names as they are.
func hasValidNames(s *shape) bool {
	for name := range s.members {
		if !utf8.ValidString(name) {
			return false
		}
	}
	for child := range s.children {
		if !hasValidNames(child) {
			return false
		}
	}
	return true
}

func findingsOf(s *shape) *findings {
	n := s.numbers
	f := &findings{
		Kinds: s.kinds, Objects: s.objects, Scalars: s.scalars, Arrays: s.arrays, Nulls: s.nulls, Tally: s.tally,
		NotInt64: n.notInt64, NotFloat64: n.notFloat64, NotDecimal: n.notDecimal, NotInteger: n.notInteger, Whole: n.whole, Scale: n.scale,
		HoldsLarge: s.holdsLarge, Members: make(map[string]*findings, len(s.members)),
	}
	if s.element != nil {
		f.Element = findingsOf(s.element)
	}
	if s.pooled != nil {
		f.Pooled = findingsOf(&s.pooled.shape)
	}
	for name, m := range s.members {
		found := findingsOf(&m.shape)
		found.Count, found.Position = m.count, m.position
		f.Members[name] = found
	}
	return f
}

func (f *findings) shape() *shape {
	s := &shape{
		kinds: f.Kinds, objects: f.Objects, scalars: f.Scalars, arrays: f.Arrays, nulls: f.Nulls, tally: f.Tally,
		numbers:    numbers{f.NotInt64, f.NotFloat64, f.NotDecimal, f.NotInteger, f.Whole, f.Scale},
		holdsLarge: f.HoldsLarge, members: make(map[string]*member, len(f.Members)),
	}
	if f.Element != nil {
		s.element = f.Element.shape()
	}
	if f.Pooled != nil {
		s.pooled = &member{shape: *f.Pooled.shape()}
	}
	for name, found := range f.Members {
		s.members[name] = &member{shape: *found.shape(), name: name, count: found.Count, position: found.Position}
	}
	return s
}
