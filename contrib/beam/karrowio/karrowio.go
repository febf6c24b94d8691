// Package karrowio reads a bounded range of Kafka into an Apache Beam pipeline
// as Arrow batches, with no Java expansion service.
//
// A pipeline holds neither connections nor decoders, only two values that say
// how to make them: a [Cluster] and a [Query]. Like a DoFn, each is a struct of
// a registered type whose exported fields travel as JSON, and whose method runs
// on the workers. The program that submits the job never contacts Kafka.
//
// Importing the package registers Beam coders for [arrow.Record] and
// [offsetrange.Gap].
package karrowio

import (
	"context"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/batch"
)

// Cluster says how a worker reaches Kafka. [Brokers] covers most needs.
//
// Its fields can be read by anyone who can see the job, so they should say where
// a secret is, and Open should fetch it.
type Cluster interface {
	// Open is called once in each worker process for all equal values, whose reads
	// then share the source's connections, consumers and memory budget. The source
	// is closed when the runner tears the last of them down.
	Open(ctx context.Context) (*batch.Source, error)
}

// Query says what to read.
type Query interface {
	// Query is called on the worker that plans, and on each that reads. The bounds
	// are resolved only once, but the columns must be the same every time.
	// ReuseBuffers and Allocator are ignored, as Beam never releases an element.
	Query(ctx context.Context) (batch.Query, error)
}

// Read plans a query when the job starts, and reads its ranges in a splittable
// DoFn. It panics if cluster or query cannot be sent to a worker.
//
// batches is a PCollection<arrow.Record>. Each batch is from one partition and in
// offset order, but the batches have no order, and no event time. They belong
// to the garbage collector: keep them freely, and do not release them.
//
// gaps is a PCollection<offsetrange.Gap> of the loss that AllowDataLoss
// tolerated. Without that option it is empty, and a loss fails the job.
func Read(s beam.Scope, cluster Cluster, query Query) (batches, gaps beam.PCollection) {
	s = s.Scope("karrowio.Read")
	var job job
	var err error
	if job.Cluster, err = pack(cluster); err == nil {
		job.Query, err = pack(query)
	}
	if err != nil {
		panic(fmt.Errorf("karrowio.Read: %w", err))
	}
	parts, planGaps := beam.ParDo2(s, &planFn{Job: job}, beam.Impulse(s))
	batches, readGaps := beam.ParDo2(s, &readFn{Job: job}, parts)
	return batches, beam.Flatten(s, planGaps, readGaps)
}
