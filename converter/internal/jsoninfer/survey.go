// Package jsoninfer works out the Arrow type of JSON records. docs/json.md has the rules.
package jsoninfer

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
	"github.com/karrow-go/karrow/internal/base/widening"
)

const rowsPerContextCheck = 1024

// Survey implements [converter.Survey]. Every fact it keeps is a sum, a maximum
// or a union, so the order of the records cannot matter.
type Survey struct {
	known arrow.DataType
	needs need.Fields

	// Declared is the part of the known type that a schema gave, if any.
	Declared arrow.DataType
	// OnMixed, if set, is told by Type of the new fields that strays have turned into JSON text.
	OnMixed func(context.Context, Mixed)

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
	offsets, payloads := typed.PayloadsOf(input.Data)
	hasNulls := input.Data.NullN() > 0
	for row := range input.Data.Len() {
		if row%rowsPerContextCheck == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !hasNulls || input.Data.IsValid(row) {
			if err := o.record(payloads[offsets[row]:offsets[row+1]]); err != nil {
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
	return o.record(slices.Clip(payload)) // the memory beyond may be someone else's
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
func (s *Survey) Type(ctx context.Context) (arrow.DataType, error) {
	root := s.seen()
	dataType, err := rootType(root, widening.Allowed(ctx))
	if s.OnMixed != nil && dataType != nil {
		findMixed(root, typed.Of(dataType), func(m Mixed) { s.OnMixed(ctx, m) })
	}
	return dataType, err
}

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
	root.declare(s.Declared)
	for _, o := range s.idle {
		o.settle()
		root.merge(o.root)
	}
	return root
}
