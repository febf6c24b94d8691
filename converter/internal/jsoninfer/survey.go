// Package jsoninfer works out the Arrow type of JSON records. docs/json.md has the rules.
package jsoninfer

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
)

const (
	// maxShapes bounds a survey's memory where maps are nested in maps.
	maxShapes = 500_000

	rowsPerContextCheck = 1024
)

var errTooVaried = fmt.Errorf("the JSON has over %d distinct field paths; give a schema", maxShapes)

// Survey implements [converter.Survey]. Every fact it keeps is a sum, a maximum
// or a union, so the order of the records cannot matter.
type Survey struct {
	known arrow.DataType
	needs need.Fields

	mutex sync.Mutex
	// idle has the observers between calls. Each keeps what it has seen.
	idle []*observer
}

// NewSurvey starts from a known type, or from nil. It does not look at what is not needed.
func NewSurvey(known arrow.DataType, needs need.Fields) *Survey {
	return &Survey{known: known, needs: needs}
}

// Observe implements [converter.Survey].
func (s *Survey) Observe(ctx context.Context, input converter.Input) error {
	o := s.borrow()
	defer s.giveBack(o)
	for row := range input.Data.Len() {
		if row%rowsPerContextCheck == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if input.Data.IsValid(row) {
			if err := o.record(input.Data.Value(row)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ObserveRecord takes note of one record, or passes over it if it is not JSON.
func (s *Survey) ObserveRecord(payload []byte) error {
	o := s.borrow()
	defer s.giveBack(o)
	return o.record(payload)
}

func (s *Survey) borrow() *observer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.idle) == 0 {
		return &observer{root: s.newRoot()}
	}
	o := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return o
}

func (s *Survey) giveBack(o *observer) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.idle = append(s.idle, o)
}

func (s *Survey) newRoot() *shape {
	if s.known == nil {
		return &shape{needs: s.needs}
	}
	return knownShape(typed.Of(s.known), s.needs)
}

// Type implements [converter.Survey].
func (s *Survey) Type(context.Context) (arrow.DataType, error) { return rootType(s.seen()) }

// RefusesObjects reports whether records are objects although the known type is not for them.
func (s *Survey) RefusesObjects() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.ContainsFunc(s.idle, func(o *observer) bool { return o.refusedObject })
}

// seen sums up all the observers.
func (s *Survey) seen() *shape {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	root := s.newRoot()
	for _, o := range s.idle {
		root.merge(o.root)
	}
	return root
}

// An observer adds records to a tree of shapes.
type observer struct {
	jsonscan.Scanner
	root *shape
	// added counts new shapes since the tree was last measured.
	added         int
	refusedObject bool
}

func (o *observer) record(payload []byte) error {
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
	if s.known != nil || first == 'n' {
		return end
	}
	s.scalars++
	switch first {
	case '"':
		s.kinds |= textKind
	case 't', 'f':
		s.kinds |= boolKind
	default:
		s.kinds |= numberKind
		s.numbers.observe(o.Text[i:end])
	}
	return end
}

func (o *observer) array(s *shape, i int) int {
	s.kinds |= arrayKind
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
	s.kinds |= objectKind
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
				m = s.member(name)
				o.added++
			}
			*previous = m
		}
		previous = &m.next
		m.count, m.position = m.count+1, max(m.position, position)
		i, more, _ = o.Next(o.value(&m.shape, valueAt), '}')
	}
	return i
}
