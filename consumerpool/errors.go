package consumerpool

import (
	"errors"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

var (
	// ErrOpenTransaction is the cause of a [TimeoutError] when the range goes
	// past a transaction that is still open. Nothing is lost: read again later.
	ErrOpenTransaction = errors.New("an open transaction holds later records back")
	// ErrLogChanged says that the partition's log may no longer hold the
	// consumer's range. Readers look into it; their callers never see it alone.
	ErrLogChanged = errors.New("the log does not match the range")

	errNoData = fmt.Errorf("no data came from the broker: %w", cluster.ErrUnreachable)
)

// TimeoutError reports a partition that made no progress for the poll timeout.
type TimeoutError struct {
	offsetrange.TopicPartition
	Offset  int64
	Timeout time.Duration
	// Cause is the last thing that went wrong.
	Cause error
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("%v: stuck at offset %d for %v: %v", e.TopicPartition, e.Offset, e.Timeout, e.Cause)
}

func (e *TimeoutError) Unwrap() error { return e.Cause }
