// Package ordered runs jobs in parallel, and gives their results in order.
package ordered

// Queue belongs to one goroutine. Its zero value is empty.
type Queue[T any] struct {
	results []chan T
}

// Go starts a job.
func (q *Queue[T]) Go(job func() T) {
	result := make(chan T, 1)
	q.results = append(q.results, result)
	go func() { result <- job() }()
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
