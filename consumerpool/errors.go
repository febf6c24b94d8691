package consumerpool

import (
	"errors"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/cluster"
)

// ErrOpenTransaction is the cause of a [TimeoutError] when the range goes
// past a transaction that is still open. Nothing is lost: read again later.
var ErrOpenTransaction = errors.New("an open transaction holds later records back")

var errNoData = fmt.Errorf("no data came from the broker: %w", cluster.ErrUnreachable)

// TimeoutError reports a partition that made no progress for the poll timeout.
type TimeoutError struct {
	Topic     string
	Partition int32
	Offset    int64
	Timeout   time.Duration
	// Err is the last thing that went wrong.
	Err error
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("%s-%d: stuck at offset %d for %v: %v", e.Topic, e.Partition, e.Offset, e.Timeout, e.Err)
}

func (e *TimeoutError) Unwrap() error { return e.Err }
