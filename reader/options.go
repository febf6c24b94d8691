package reader

import (
	"cmp"
	"time"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
)

// Options says how ranges are read. The zero value is the safe choice.
type Options struct {
	// PollTimeout is how long a partition may make no progress before the read
	// fails with a [consumerpool.TimeoutError] (Spark's
	// kafkaConsumer.pollTimeoutMs). Failures are retried within it. Default 2 min.
	PollTimeout time.Duration
	// AllowDataLoss reads what survives and reports the rest as gaps, where the
	// default is an [offsetrange.DataLossError] (Spark's failOnDataLoss=false).
	AllowDataLoss bool
	// DisableConsumerReuse neither takes a warm consumer from the pool nor leaves one there.
	DisableConsumerReuse bool

	// Convert chooses the columns and their decoding.
	Convert converter.Options
	// BatchRows is the most rows in a batch. Default 8,192.
	BatchRows int
	// BatchBytes ends a batch with the record that brings its keys, values and
	// headers to this size. Default 1 MiB, which stays in the CPU's cache; at
	// most 256 MiB. What it has above the default is outside the memory budget.
	// A batch also ends once its decoded columns reach about twice this size.
	BatchBytes int

	// ReuseBuffers recycles a batch's memory on its last Release, which saves
	// about a third of the CPU. Arrow's strings and slices point into that
	// memory, so copy any that must outlive the batch, such as map keys.
	ReuseBuffers bool
	// Allocator provides the batches' memory. The default is Go's heap. It
	// overrides ReuseBuffers.
	Allocator memory.Allocator
}

// Validate reports settings that [Open] would refuse.
func (o Options) Validate() error {
	const maxBatchBytes, maxBatchRows = 256 << 20, 16 << 20
	switch {
	case o.PollTimeout < 0:
		return invalid.Errorf("the poll timeout must not be negative")
	case o.BatchRows < 0 || o.BatchRows > maxBatchRows:
		return invalid.Errorf("%d rows a batch is outside 1 to %d", o.BatchRows, maxBatchRows)
	case o.BatchBytes < 0 || o.BatchBytes > maxBatchBytes:
		return invalid.Errorf("%d bytes a batch is outside 1 to %d", o.BatchBytes, maxBatchBytes)
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.PollTimeout = cmp.Or(o.PollTimeout, session.DefaultPollTimeout)
	o.BatchRows = cmp.Or(o.BatchRows, 8192)
	o.BatchBytes = cmp.Or(o.BatchBytes, stages.DefaultBatchBytes)
	return o
}
