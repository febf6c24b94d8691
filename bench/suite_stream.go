package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/karrow-go/karrow/batch"
)

var (
	karrowStream = contestant{name: "karrow, stream", run: func(ctx context.Context, j job, m *meter) error {
		return readSteadily(ctx, j, m, batch.StreamOptions{})
	}}
	karrowCheckpointed = contestant{name: "karrow, stream with a checkpoint directory", run: readCheckpointed}

	streamContestants = []contestant{karrowReusing, karrowStream, karrowCheckpointed}
)

var streamSuite = suite{name: "stream", about: "Steady micro-batches", contestants: streamContestants, run: runStream}

const (
	steadyOffsets = 10_000
	// warmUpShare is the part of a topic, as a divisor, after which a stream counts as steady.
	warmUpShare = 10
)

func runStream(ctx context.Context, l *lab) error {
	t := l.scaled(smallValues)
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	j := job{Topic: t, Stream: streamJob{MaxOffsets: steadyOffsets}}
	s, err := l.contest(ctx, j, l.rounds, streamContestants)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%d records, %d a micro-batch", t.records(), steadyOffsets)
	s.table(title, streamContestants).print()

	r, err := l.measure(ctx, karrowStream, j)
	if err != nil {
		return err
	}
	none := func(count int64) string { return judged(fmt.Sprint(count), "none", count == 0) }
	table{
		{karrowStream.name, "CPU against one bounded read", "new connections once steady", "records fetched again"},
		{title, atMost(ratio(s[karrowStream.name].CPU, s[karrowReusing.name].CPU), 1.3), none(r.Stream.LateConnections), none(r.Stream.Refetched)},
	}.print()
	return nil
}

func readSteadily(ctx context.Context, j job, m *meter, options batch.StreamOptions) error {
	return withStream(ctx, j, m, options, func(src *batch.Source, stream *batch.Stream) error {
		takeUntil := func(rows int64) (err error) {
			for m.result.Rows < rows && err == nil {
				err = takeBatch(ctx, stream, m)
			}
			return err
		}
		if err := takeUntil(j.Topic.records() / warmUpShare); err != nil {
			return err
		}
		warm := src.Stats().Cluster
		err := takeUntil(j.Topic.records())
		end := src.Stats().Cluster
		m.result.Stream.LateConnections = end.Connections.Opened - warm.Connections.Opened
		m.result.Stream.Refetched = end.Total.Records - m.result.Rows
		return err
	})
}

func readCheckpointed(ctx context.Context, j job, m *meter) (err error) {
	path, err := os.MkdirTemp("", "karrow-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(path)) }()
	dir, err := batch.OpenCheckpointDir(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return readSteadily(ctx, j, m, batch.StreamOptions{Checkpoint: dir})
}
