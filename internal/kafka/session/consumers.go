package session

import (
	"context"
	"errors"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// Consumers is the pool of package consumerpool, as karrow's own packages use it.
type Consumers interface {
	// Borrow lends a consumer for a resolved range, and starts fetching. It never
	// waits. With reuse it takes an idle consumer that stands at the range's start,
	// and the consumer is kept when it comes back. The context only names the [Read].
	Borrow(ctx context.Context, r offsetrange.Range, reuse bool) Consumer
	// Await waits in long polls, for at most maxWait, until there is something to
	// read after one of the positions. It returns how far those partitions can be
	// read, and nothing if the time ran out. With reuse, what it fetched stays in
	// the pool for the readers that follow.
	Await(ctx context.Context, positions offsetrange.Positions, maxWait time.Duration, reuse bool) (offsetrange.Positions, error)
	// SetAside counts bytes that are held outside the pool against its budget, or refuses
	// them if that cannot spare them. A negative number gives them back.
	SetAside(bytes int64) bool
	// NewHeadroom makes room for the large records of one read.
	NewHeadroom() *Headroom
	// Parallelism is how many partitions can be converted at once: the number of
	// cores, unless the budget is too small for that.
	Parallelism() int
}

// Consumer is a cursor on one partition. It belongs to one goroutine at a time.
type Consumer interface {
	// Poll waits up to timeout for data, then moves records into sink until that is
	// full, the range ends or the fetched data runs out. It may well move none, as
	// when it steps over an aborted transaction.
	Poll(ctx context.Context, timeout time.Duration, sink Sink) error
	// Wait waits up to patience, and reports whether Poll would then return without
	// waiting for a broker. Waiting for all of timeout fails the consumer, as in Poll.
	Wait(ctx context.Context, patience, timeout time.Duration) bool
	// Position is the next offset to be read.
	Position() offsetrange.Position
	// Seek forgets the consumer's error and what it has fetched, and turns to r.
	Seek(r offsetrange.Range)
	// Return ends the loan. The consumer must not be used afterwards.
	Return()
}

// Sink takes the records of a poll.
type Sink interface {
	// Append reads from batch until it has no more records or the sink is full.
	Append(batch *recordbatch.Batch) error
	Full() bool
}

// DoubtsLog reports whether an error of Poll or Await is only a reason to look at the log again.
func DoubtsLog(err error) bool {
	_, lost := errors.AsType[*offsetrange.DataLossError](err)
	return lost || errors.Is(err, planning.ErrLogChanged)
}
