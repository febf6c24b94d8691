package main

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// streamJob is the stream suites' part of a job.
type streamJob struct {
	MaxOffsets int64
	Batches    int    // how many micro-batches to take
	Live       bool   // produce each micro-batch's record just before it is due
	Dir        string // for a checkpoint and a sink
}

// streamFigures is the stream suites' part of a result.
type streamFigures struct {
	LateConnections int64 // opened after the warm-up
	Refetched       int64 // records
	IdleCPU         time.Duration
	Footprints      []footprint
}

// withStream runs use on a stream of the job's topic.
func withStream(
	ctx context.Context, j job, m *meter, options batch.StreamOptions, use func(*batch.Source, *batch.Stream) error,
) error {
	src, err := batch.Open(cluster.Config{Brokers: j.Brokers, Dial: m.dial})
	if err != nil {
		return err
	}
	defer src.Close()

	query := batch.Query{Topics: offsetrange.Topics(j.Topic.Name), Options: reader.Options{ReuseBuffers: true}}
	if j.Stream.Live {
		query.From = offsetrange.AtLatest()
	}
	options.MaxOffsets = j.Stream.MaxOffsets
	stream, err := src.Stream(ctx, query, options)
	if err != nil {
		return err
	}
	defer stream.Close()
	return use(src, stream)
}

// takeBatch shows the next micro-batch to the meter, and commits it.
func takeBatch(ctx context.Context, stream *batch.Stream, m *meter) error {
	mb, err := stream.Next(ctx)
	if err != nil {
		return err
	}
	for mb.Next() {
		m.take(mb.Record())
	}
	return mb.Commit(ctx)
}
