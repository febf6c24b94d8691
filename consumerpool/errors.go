package consumerpool

import (
	"fmt"
	"time"

	"github.com/karrow-go/karrow/internal/consumers"
)

// ErrOpenTransaction is the cause of a [TimeoutError] when the range goes
// past a transaction that is still open. Nothing is lost: read again later.
var ErrOpenTransaction = consumers.ErrOpenTransaction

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
