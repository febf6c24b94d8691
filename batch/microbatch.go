package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/tracing"
)

// MicroBatch is a stream's next ranges and their rows. The rows are streamed
// within the memory budget, so a micro-batch may be far larger than that.
//
// It may have no rows: its offsets may all be markers or aborted records, or it
// may only report gaps. If a decoder learns its type from the records, the schema
// may have more fields than that of the last micro-batch.
type MicroBatch struct {
	// ID counts from 0. With a checkpoint, an ID always stands for the same
	// ranges, so a sink that is idempotent on it gets every record once. In a group
	// it only counts this stream's commits, so a sink must tell repeats by the records.
	ID int64
	// Ranges is borrowed, and must not be changed.
	Ranges []offsetrange.Range
	// Replayed says that this ID was handed out before, and not committed.
	Replayed bool
	// Lag is how many offsets each partition has after this micro-batch, as last seen.
	Lag map[offsetrange.TopicPartition]int64
	// Rows gives the records, the gaps, and at its end the positions that Commit stores.
	*Rows

	stream *Stream
	starts offsetrange.Positions
	clock  eventClock
}

var errSettled = errors.New("the micro-batch has already been committed or abandoned")

// Commit records that the micro-batch is done with. It fails with [ErrIncomplete]
// unless Next has returned false without an error. If the checkpoint cannot be
// written, Commit can be tried again.
//
// A [group.LostError] says that the partitions may be another member's, who
// repeats the micro-batch. It has then been abandoned, and the stream can go on.
// With a [PositionStore] there is no such error: what the store holds is committed.
func (b *MicroBatch) Commit(ctx context.Context) error {
	switch {
	case b.stream.current != b:
		return errSettled
	case b.Err() != nil:
		return fmt.Errorf("%w: %w", ErrIncomplete, b.Err())
	case !b.run.Complete:
		return ErrIncomplete
	}
	return b.stream.source.session.Trace(ctx, tracing.Span{Kind: tracing.Commit}, func(ctx context.Context) tracing.Outcome {
		return tracing.Outcome{Offsets: b.plan.Offsets(), Err: b.stream.commit(ctx)}
	})
}

// Abandon gives the micro-batch up, so that the stream hands it out again with
// the same ID and ranges. After Commit it does nothing, so it can be deferred.
//
// In a group its offsets are planned afresh, and the [State] of its partitions
// is dropped and restored. A [PositionStore] is asked where they start.
func (b *MicroBatch) Abandon() {
	b.Close()
	if b.stream.current == b {
		b.stream.abandon()
	}
}
