package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// RecordTypes implements [converter.RecordTyper].
func (s *settings) RecordTypes(ctx context.Context, input converter.Input) ([]string, []converter.Reject, error) {
	router := newRouter(s.client).start(input)
	return typed.RecordTypes(ctx, input, func(row int, record []byte) (string, error) {
		from, payload, err := router.find(ctx, row, record)
		if err != nil {
			return "", err
		}
		if from.avro != nil {
			return from.avro.TypeOf(payload)
		}
		return from.name, nil
	})
}

// recordNames is the full name of an Avro record or a Protobuf message, and then its aliases. A title is too loose to count.
func (w *writer) recordNames() []string {
	switch {
	case w.avro != nil:
		return w.avro.RecordNames()
	case w.message != nil:
		return []string{w.name}
	}
	return nil
}

func unqualified(fullName string) string { return fullName[strings.LastIndexByte(fullName, '.')+1:] }

// isReaders goes by the names without their namespaces, as Avro's specification does.
func (s *settings) isReaders(names []string) bool {
	aliases := evolve.List(s.Reader, evolve.TypeNamesKey)
	return s.Reader.Name != "" && slices.ContainsFunc(names, func(name string) bool {
		return unqualified(name) == unqualified(s.Reader.Name) || slices.Contains(aliases, unqualified(name))
	})
}

func (s *settings) errOtherType(name string) error {
	return discreet.New(fmt.Sprintf("the record is of the type %s, and the given schema is for %s; "+
		"--record-type %s leaves out other types, --with-record-type reads them all, and an Avro alias joins two names", name, s.Reader.Name, unqualified(s.Reader.Name)))
}

// branchCheck holds each record of a union to the reader's name.
type branchCheck struct {
	*settings
	schema  *avro.Schema
	binding appender
}

func (c branchCheck) Append(payload []byte) error {
	if names := c.schema.BranchNames(payload); len(names) > 0 && !c.isReaders(names) {
		return c.errOtherType(names[0])
	}
	return c.binding.Append(payload)
}

// A typeWatch notices records of several types.
type typeWatch struct {
	mu         sync.Mutex
	names      []string // of the first type, in all its versions
	hasSeveral atomic.Bool
}

// meet gives a name of the first type, once, when it meets a second.
func (t *typeWatch) meet(names []string) (first string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isKnown := func(name string) bool { return slices.Contains(t.names, name) }
	switch {
	case len(names) == 0, t.hasSeveral.Load():
	case t.names == nil, slices.ContainsFunc(names, isKnown):
		t.names = append(t.names, slices.DeleteFunc(names, isKnown)...)
	default:
		t.hasSeveral.Store(true)
		return t.names[0]
	}
	return ""
}

// note warns if rows of several types cannot be told apart.
func (t *typeWatch) note(names []string, warn func(string)) {
	if first := t.meet(names); first != "" {
		warn(fmt.Sprintf("the records are of several types, such as %s and %s, which share their columns; "+
			"--with-record-type tells them apart, and --record-type keeps some", min(first, names[0]), max(first, names[0])))
	}
}
