package batch

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/offsetrange"
)

// State is what a service keeps for each partition, and can rebuild from the
// partition's records. A stream in a group brings it up to the committed offset
// before it hands out any more of that partition; from there on, the service
// applies the micro-batches itself.
//
// The methods run on the stream's goroutine, while no micro-batch is open.
// Each call must take less than the group's MaxPollInterval.
type State interface {
	// Open makes a partition's state, and says which record it needs first. The zero
	// position is the whole history, of which any missing part is data loss. The offset
	// [offsetrange.Earliest] is what the log still holds. A snapshot gives the position
	// at which it was taken, which must have been committed.
	Open(ctx context.Context, partition offsetrange.TopicPartition) (offsetrange.Position, error)
	// Restore applies records that have been processed before, so it must have no
	// output. The record is borrowed until it returns. After an error the state is dropped.
	Restore(ctx context.Context, partition offsetrange.TopicPartition, record arrow.Record) error
	// Drop discards a partition's state: it is no longer this member's, or it may
	// hold records that were not committed.
	Drop(partition offsetrange.TopicPartition)
}
