// Package ordered runs jobs side by side, and keeps their order.
package ordered

import (
	"slices"
	"sync"
)

// Queue runs jobs in parallel, and gives their results in order. It belongs to one goroutine. Its zero value is empty.
type Queue[T any] struct {
	results []chan T

	mu        sync.Mutex
	unstarted []func()
}

// Go starts a job.
func (q *Queue[T]) Go(job func() T) { q.results = append(q.results, q.start(job)) }

// GoFirst starts a job whose result comes before all others.
func (q *Queue[T]) GoFirst(job func() T) { q.results = slices.Insert(q.results, 0, q.start(job)) }

func (q *Queue[T]) start(job func() T) chan T {
	result := make(chan T, 1)
	q.mu.Lock()
	q.unstarted = append(q.unstarted, func() { result <- job() })
	q.mu.Unlock()
	go q.runOldest()
	return result
}

// runOldest does not run its own job, because Go's scheduler prefers the newest
// goroutine. The job that is awaited would then start last, and a core would idle.
func (q *Queue[T]) runOldest() {
	q.mu.Lock()
	job := q.unstarted[0]
	q.unstarted[0], q.unstarted = nil, q.unstarted[1:]
	q.mu.Unlock()
	job()
}

// Len counts the jobs whose results have not been popped.
func (q *Queue[T]) Len() int { return len(q.results) }

// Oldest delivers the oldest job's result, after which Pop must be called. It is
// nil, and so blocks a select's case, if there are no jobs.
func (q *Queue[T]) Oldest() <-chan T {
	if len(q.results) == 0 {
		return nil
	}
	return q.results[0]
}

// Pop forgets the oldest job.
func (q *Queue[T]) Pop() { q.results = q.results[1:] }
