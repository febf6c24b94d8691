package session

import (
	"slices"
	"sync"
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
