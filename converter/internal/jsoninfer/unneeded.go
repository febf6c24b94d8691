package jsoninfer

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// unseen is the field of a member that was never looked into. A stream may come to need
// it after all. Text then takes any value, and gives strings without their quotes.
var unseen = typed.Of(arrow.BinaryTypes.String)

// stranger returns a member for a name that is not needed. It is kept, if there is
// room, so that the names after it can be predicted.
func (s *shape) stranger(name []byte) *member {
	m := &member{shape: shape{known: &unseen, skipped: true}, name: string(name)}
	if s.strangers < maxFields {
		if s.members == nil {
			s.members = map[string]*member{}
		}
		s.members[m.name] = m
		s.strangers++
	}
	return m
}

// dropsMember reports whether a new member was ruled out by its name. It gets a field
// of text all the same, which tells a name that exists from a misspelt one.
func (s *shape) dropsMember() bool { return s.strangers > 0 && !s.needs.Closed() }

// isNew reports whether one of s's members is to get a field.
func (s *shape) isNew(m *member) bool {
	return m.known == nil && !m.blank() || m.known == &unseen && s.dropsMember()
}

// learnsDespite reports whether a record with this fault, or none, is to be learnt
// from. Text that is not UTF-8 may be in a field that will not be decoded.
func (s *shape) learnsDespite(fault error) bool {
	return fault == nil || !s.needs.All() && errors.Is(fault, jsonscan.ErrNotUTF8)
}
