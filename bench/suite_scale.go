package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/offsetrange"
)

var karrowAtScale = contestant{name: "karrow, many partitions", countsOnly: true, run: runAtScale}

var scaleSuite = suite{name: "scale", about: "Ten times the partitions", contestants: []contestant{karrowAtScale}, run: runScale}

const (
	// A broker refuses one topic of 10,000 partitions, so there are ten.
	scaleTopics, partitionsPerTopic = 10, 1000
	scaleRepeats                    = 10
	// growthTarget leaves room for sorting, and for caches that the larger case outgrows.
	growthTarget = 13
)

// A cost is one figure of the scale suite.
type cost struct {
	Name  string
	Value float64
}

func scaleTopic(i int32) string { return fmt.Sprint("bench-scale-", i) }

func runScale(ctx context.Context, l *lab) error {
	var filled int32
	var medians [][]cost
	for _, topics := range []int32{1, scaleTopics} {
		for ; filled < topics; filled++ {
			if err := l.fill(ctx, topic{Name: scaleTopic(filled), Partitions: partitionsPerTopic, PerPartition: 1, ValueBytes: 100}); err != nil {
				return err
			}
		}
		j := job{Topic: topic{Name: fmt.Sprint("bench-scale-of-", topics), Partitions: topics * partitionsPerTopic, PerPartition: 1}}
		var runs []result
		for range l.rounds {
			r, err := l.measure(ctx, karrowAtScale, j)
			if err != nil {
				return err
			}
			runs = append(runs, r)
		}
		costs := slices.Clone(runs[0].Costs)
		for i := range costs {
			costs[i].Value = median(runs, func(r result) float64 { return r.Costs[i].Value })
		}
		medians = append(medians, costs)
		if err := l.profile(ctx, j, []contestant{karrowAtScale}); err != nil {
			return err
		}
	}
	report := table{{"", "1,000 partitions", "10,000", "growth"}}
	for i, small := range medians[0] {
		large := medians[1][i]
		report.add(small.Name, fmt.Sprintf("%.1f", small.Value), fmt.Sprintf("%.1f", large.Value), atMost(large.Value/small.Value, growthTarget))
	}
	report.print()
	return nil
}

// scaleRun is one process's pass through all that the suite measures.
type scaleRun struct {
	*meter
	source   *batch.Source
	producer *kgo.Client
	query    batch.Query
	dir      string
}

func runAtScale(ctx context.Context, j job, m *meter) (err error) {
	r := scaleRun{meter: m}
	var names []string
	for i := range j.Topic.Partitions / partitionsPerTopic {
		names = append(names, scaleTopic(i))
	}
	r.query.Topics, j.Topic.Name = offsetrange.Topics(names...), names[0]
	if r.dir, err = os.MkdirTemp("", "karrow-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
	if r.producer, err = promptProducer(j); err != nil {
		return err
	}
	defer r.producer.Close()
	if r.source, err = batch.Open(cluster.Config{Brokers: j.Brokers}); err != nil {
		return err
	}
	defer r.source.Close()
	for _, part := range []func(context.Context) error{r.plan, r.stream, r.export} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r scaleRun) note(name string, value float64) {
	r.result.Costs = append(r.result.Costs, cost{name, value})
}

// timed notes the CPU time of some work, without that of what prepares it.
func (r scaleRun) timed(name string, repeats int, prepare, work func() error) error {
	var total time.Duration
	for range repeats {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		before, _, beforeErr := spent()
		workErr := work()
		after, _, afterErr := spent()
		if err := errors.Join(beforeErr, workErr, afterErr); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		total += after - before
	}
	r.note(name+", CPU ms", ratio(total, time.Millisecond)/float64(repeats))
	return nil
}

func (r scaleRun) addRecord(ctx context.Context) func() error {
	return func() error { return r.producer.ProduceSync(ctx, &kgo.Record{Value: []byte("{}")}).FirstErr() }
}

func (r scaleRun) plan(ctx context.Context) error {
	var plan batch.Plan
	err := r.timed("A plan", scaleRepeats, nil, func() (err error) {
		plan, err = r.source.Plan(ctx, r.query)
		return err
	})
	r.count(int64(len(plan.Ranges)))
	return err
}

func (r scaleRun) stream(ctx context.Context) error {
	checkpoint, err := batch.OpenCheckpointDir(filepath.Join(r.dir, "checkpoint"))
	if err != nil {
		return err
	}
	defer checkpoint.Close()
	stream, err := r.source.Stream(ctx, r.query, batch.StreamOptions{Checkpoint: checkpoint})
	if err != nil {
		return err
	}
	defer stream.Close()
	take := func() error { return takeBatch(ctx, stream, &meter{}) }
	wait := func(duration time.Duration) func() error {
		return func() error {
			_, err := stream.NextWithin(ctx, duration)
			if errors.Is(err, batch.ErrNoBatch) {
				return nil
			}
			return cmp.Or(err, errors.New("a micro-batch came, so the stream was not idle"))
		}
	}
	if err := r.timed("A micro-batch with a record of each partition, and its commit", 1, nil, take); err != nil {
		return err
	}
	if err := r.timed("A micro-batch of one record, and its commit", scaleRepeats, r.addRecord(ctx), take); err != nil {
		return err
	}
	if err := r.timed(fmt.Sprint("An idle stream for ", idleTime), 1, wait(idleSettling), wait(idleTime)); err != nil {
		return err
	}
	r.note("Its live heap, MiB", float64(footprintOf(r.source).Heap)/mib)
	return nil
}

func (r scaleRun) export(ctx context.Context) error {
	run := func() error {
		_, err := export.Run(ctx, r.source, r.query, export.Dir(filepath.Join(r.dir, "lake")), export.Options{})
		return err
	}
	if err := r.timed("An export of a record of each partition", 1, nil, run); err != nil {
		return err
	}
	if err := r.timed("A further run, which commits one record", scaleRepeats, r.addRecord(ctx), run); err != nil {
		return err
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	r.note("Memory taken from the system by all that, MiB", float64(stats.Sys)/mib)
	return nil
}
