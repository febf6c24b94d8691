package kclient

import (
	"fmt"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// fetchResponse decodes a response as it arrives. Each partition's bytes go
// from the socket into a buffer of their own, so that no reader pins another's.
type fetchResponse struct {
	*Fetch
	version   int16
	isolation cluster.Isolation
	sent      time.Time

	throttleMillis int32
	code           cluster.ErrorCode
	cursor         int // where in Partitions the next answer is expected
}

func (r *fetchResponse) read(f *frame) error {
	r.Latency = time.Since(r.sent)
	r.throttleMillis, r.code = f.int32(), cluster.ErrorCode(f.int16())
	f.int32() // session ID
	for topics := f.length(); topics > 0 && f.err == nil; topics-- {
		var name string
		var id offsetrange.TopicID
		if r.version >= 13 {
			id = offsetrange.TopicID(f.next(len(id)))
		} else {
			name = f.string()
		}
		for partitions := f.length(); partitions > 0 && f.err == nil; partitions-- {
			partition := f.int32()
			p := r.find(name, id, partition)
			if p == nil && f.err == nil {
				return fmt.Errorf("%w: it has a partition %d that was not asked for", errMalformed, partition)
			} else if p != nil {
				r.readPartition(f, p)
			}
		}
		f.skipTags()
	}
	return f.err
}

func (r *fetchResponse) find(name string, id offsetrange.TopicID, partition int32) *PartitionFetch {
	for range r.Partitions {
		p := &r.Partitions[r.cursor]
		r.cursor = (r.cursor + 1) % len(r.Partitions)
		if p.Partition == partition && !p.Answered && (p.Topic == name || r.version >= 13 && p.From.TopicID == id) {
			return p
		}
	}
	return nil
}

func (r *fetchResponse) readPartition(f *frame, p *PartitionFetch) {
	p.Answered, p.Err = true, cluster.ErrorOf(f.int16())
	p.HighWatermark, p.End = f.int64(), f.int64()
	if r.isolation == cluster.ReadUncommitted || p.End < 0 {
		p.End = p.HighWatermark
	}
	f.int64() // log start offset
	for aborted := f.length(); aborted > 0 && f.err == nil; aborted-- {
		transaction := recordbatch.AbortedTransaction{ProducerID: f.int64(), FirstOffset: f.int64()}
		if r.isolation == cluster.ReadCommitted {
			p.Aborted = append(p.Aborted, transaction)
		}
		f.skipTags()
	}
	if r.version >= 11 {
		f.int32() // preferred read replica
	}
	switch size := f.length(); {
	case size == 0 || p.Err != nil:
		f.skip(size)
	case size > max(r.MaxBytes, r.MaxBatchBytes):
		p.Err = fmt.Errorf("%w at offset %d: %d bytes is over the limit of %d", recordbatch.ErrTooLarge, p.From.Offset, size, r.MaxBatchBytes)
		f.skip(size)
	default:
		readBatches(f, p, size)
	}
	f.skipTags()
}

func readBatches(f *frame, p *PartitionFetch, size int) {
	data := recycle.Get(size)
	var whole recordbatch.Summary
	f.fill(data)
	if f.err == nil {
		whole, p.Err = recordbatch.Summarize(data)
	}
	if whole.EndOffset <= p.From.Offset { // only part of a batch, or nothing new
		recycle.Put(data)
		return
	}
	p.Batches, p.records = data[:whole.Bytes], whole.Records
	p.Next = offsetrange.Position{Offset: whole.EndOffset, Epoch: offsetrange.EpochOf(whole.LastEpoch), TopicID: p.From.TopicID}
}
