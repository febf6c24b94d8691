// Package tracing is the hooks by which a tracer sees plans, fetches, decoding and
// commits. Give a [Tracer] to cluster.Config. The module contrib/otel has one for OpenTelemetry.
package tracing

import (
	"context"
	"strconv"
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// Tracer must be safe for concurrent use, and quick. A panic in it fails the work.
type Tracer interface {
	// Start is given a context that descends from the caller's. It returns the one
	// in which the work is done, and a function that is called once, at its end.
	Start(context.Context, Span) (context.Context, func(Outcome))
}

// Kind is a kind of work. There may be more in time.
type Kind int

const (
	// Plan resolves a query or records a micro-batch's ranges, with any survey.
	Plan Kind = iota + 1
	// Fetch is a request that brought a read records, or failed. Reads share requests,
	// so each is told of its part, once the request is over.
	Fetch
	// Decode takes one batch through its decoders and the stages after them.
	Decode
	// Commit is that of a micro-batch or of an export's files.
	Commit
)

func (k Kind) String() string {
	if k < Plan || k > Commit {
		return "kind " + strconv.Itoa(int(k))
	}
	return [...]string{Plan: "plan", Fetch: "fetch", Decode: "decode", Commit: "commit"}[k]
}

// Span is a piece of work.
type Span struct {
	Kind Kind
	// Began is now, except for a fetch.
	Began time.Time
	// Broker is a fetch's host:port.
	Broker string
	// Partition is that of a batch being decoded.
	Partition offsetrange.TopicPartition

	_ [0]func() // not comparable, so that any field can be added
}

// Outcome is how a piece of work ended.
type Outcome struct {
	// Offsets is how many were planned or committed.
	Offsets int64
	// Records is how many were fetched, or given to the decoders.
	Records int64
	// Bytes is what was fetched, as compressed.
	Bytes int64
	Err   error

	_ [0]func() // not comparable, so that any field can be added
}
