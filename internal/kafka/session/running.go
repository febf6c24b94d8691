package session

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Member is a group.Member, whose package builds on this one.
type Member interface{ Due() <-chan struct{} }

// Set is empty as its zero value, and safe for concurrent use.
type Set[T comparable] struct {
	mu    sync.Mutex
	items []T
}

// Add puts in an item that is not there yet.
func (s *Set[T]) Add(item T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items = append(s.items, item)
}

// Remove takes an item out, if it is there.
func (s *Set[T]) Remove(item T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items = slices.DeleteFunc(s.items, func(other T) bool { return other == item })
}

// All lists the items, the oldest first.
func (s *Set[T]) All() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.items)
}

// closers is what has to end with the session.
type closers struct {
	open   Set[*func()]
	closed atomic.Bool
}

// OnClose has end called, perhaps twice, if the session is closed before forget is called.
func (c *closers) OnClose(end func()) (forget func()) {
	c.open.Add(&end)
	if c.closed.Load() {
		go end() // which may wait for what the caller is about to start
	}
	return func() { c.open.Remove(&end) }
}

// Close ends the reads and group members that were left open, and waits for them.
func (c *closers) Close() {
	c.closed.Store(true)
	for _, end := range c.open.All() {
		(*end)()
	}
}
