package consumers

import (
	"errors"
	"fmt"

	"github.com/karrow-go/karrow/cluster"
)

var (
	// ErrOpenTransaction is the cause of a [StallError] when the range goes
	// past a transaction that is still open. Nothing is lost: read again later.
	ErrOpenTransaction = errors.New("an open transaction holds later records back")
	// ErrLogChanged says that the partition's log may no longer hold the
	// consumer's range. Readers look into it; their callers never see it alone.
	ErrLogChanged = errors.New("the log does not match the range")

	errNoData = fmt.Errorf("no data came from the broker: %w", cluster.ErrUnreachable)
)

// StallError ends a poll that made no progress for its timeout. The reader
// reports it as a consumerpool.TimeoutError.
type StallError struct {
	Offset int64
	// Err is the last thing that went wrong.
	Err error
}

func (e *StallError) Error() string { return fmt.Sprintf("stuck at offset %d: %v", e.Offset, e.Err) }
func (e *StallError) Unwrap() error { return e.Err }
