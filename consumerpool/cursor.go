package consumerpool

import (
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// cursor is a place within a chunk, perhaps in the middle of a record batch.
type cursor struct {
	buffer []byte // the whole chunk
	rest   []byte // its batches after the open one
	filter recordbatch.Filter

	isOpen     bool
	batch      recordbatch.Batch
	batchEpoch offsetrange.Epoch
	// borrowed says that the open batch's records are in an Opener's buffer.
	borrowed bool
	// spill holds them between polls, so that a batch is decompressed only once.
	spill []byte

	// large is the bytes of large records that the cursor stands before. It reads
	// them only once they are admitted, which takes a [session.Claim].
	large    int
	admitted bool
}

func (k *cursor) size() int { return cap(k.buffer) + cap(k.spill) + k.batch.Footprint() }

func (k *cursor) awaitsClaim() bool { return k.large > 0 && !k.admitted }

func (k *cursor) load(next chunk) {
	*k = cursor{buffer: next.buffer, rest: next.buffer, filter: recordbatch.NewFilter(next.aborted)}
}

func (k *cursor) release() {
	k.batch.DropPiece()
	recycle.Put(k.buffer)
	recycle.Put(k.spill)
	*k = cursor{}
}

// drain moves records to sink and advances c's position, until the chunk or
// the range ends, the sink is full or a claim is needed.
func (k *cursor) drain(c *consumer, opener *recordbatch.Opener, sink session.Sink) error {
	for c.position.Offset < c.until && !sink.Full() && !k.awaitsClaim() && (k.isOpen || len(k.rest) > 0) {
		var err error
		if k.isOpen {
			err = k.readOpen(c, sink)
		} else {
			err = k.openNext(c, opener)
		}
		if err != nil {
			return err
		}
	}
	if k.isOpen && k.borrowed {
		k.spill = recycle.Get(len(k.batch.Data))
		copy(k.spill, k.batch.Data)
		k.batch.Data, k.borrowed = k.spill, false
	} else if !k.isOpen && len(k.rest) == 0 {
		k.release()
	}
	return nil
}

func (k *cursor) openNext(c *consumer, opener *recordbatch.Opener) error {
	raw, rest, err := recordbatch.Cut(k.rest)
	if err != nil {
		return err
	}
	if raw.BaseOffset() >= c.until {
		c.position.Offset, c.position.Epoch = c.until, c.untilEpoch // compaction took the rest of the range
		return nil
	}
	if err := raw.Verify(); err != nil {
		return err
	}
	k.batchEpoch = offsetrange.EpochOf(raw.LeaderEpoch())
	if c.untilEpoch.Before(k.batchEpoch) {
		// This offset existed under an earlier leader, with another record.
		return &offsetrange.DataLossError{Gap: offsetrange.Gap{
			TopicPartition: c.partition, From: c.position.Offset, Until: c.until, Cause: offsetrange.LogTruncated,
		}}
	}
	k.rest = rest
	k.isOpen, k.borrowed = true, false
	if !k.filter.Admits(raw) || raw.EndOffset() <= c.position.Offset {
		k.batch = raw.Hidden()
		return nil
	}
	err = opener.Open(raw, &k.batch)
	k.borrowed, k.large = raw.IsCompressed() && !k.batch.InPieces(), k.batch.LargeBytesInHand()
	return err
}

func (k *cursor) readOpen(c *consumer, sink session.Sink) error {
	k.batch.From, k.batch.Until = c.position.Offset, c.until
	if k.batch.Drained() {
		needs, err := k.batch.Refill(k.large)
		if needs > 0 || err != nil {
			k.large = needs
			return err
		}
	}
	err := sink.Append(&k.batch)
	if reached := k.batch.Position(); reached > c.position.Offset {
		c.position.Offset, c.position.Epoch = reached, k.batchEpoch
	}
	if c.position.Offset >= k.batch.EndOffset() {
		recycle.Put(k.spill)
		k.isOpen, k.spill = false, nil
	}
	if !k.isOpen || k.batch.Remaining() == 0 {
		k.batch.DropPiece()
		k.large, k.admitted = 0, false
	}
	return err
}
