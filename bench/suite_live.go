package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
)

var karrowIdle = contestant{name: "karrow, idle stream", countsOnly: true, run: idle}

var liveSuite = suite{name: "live", about: "A stream that waits", contestants: []contestant{karrowIdle}, run: runLive}

const (
	probes       = 600
	warmUpProbes = 100
	meanProbeGap = 10 * time.Millisecond
	tailTarget   = 1.5
	delayMargin  = 5 * time.Millisecond

	idleSettling = time.Second
	idleTime     = 10 * time.Second // two rounds of discovery
)

func runLive(ctx context.Context, l *lab) error {
	probed, quiet := topic{Name: "bench-live", Partitions: 4, ValueBytes: 100}, topic{Name: "bench-idle", Partitions: 100, ValueBytes: 100}
	if err := errors.Join(l.fill(ctx, probed), l.fill(ctx, quiet)); err != nil {
		return err
	}
	ours, theirs, err := l.probe(ctx, probed)
	if err != nil {
		return err
	}
	behind := ours.percentile(50) - theirs.percentile(50)
	tail := ratio(ours.percentile(99), theirs.percentile(99))
	table{
		{"from produce to in hand, ms", "median", "99th percentile", "median behind franz-go", "99th percentile against franz-go"},
		{"karrow", millis(ours.percentile(50)), millis(ours.percentile(99)), judged(millis(behind), "at most 5", behind <= delayMargin), atMost(tail, tailTarget)},
		{franz.name, millis(theirs.percentile(50)), millis(theirs.percentile(99)), "", ""},
	}.print()

	r, err := l.measure(ctx, karrowIdle, job{Topic: quiet})
	if err != nil {
		return err
	}
	percent := 100 * ratio(r.Stream.IdleCPU, idleTime)
	table{
		{"an idle stream", "share of a core"},
		{fmt.Sprintf("%d partitions, %v", quiet.Partitions, idleTime), judged(fmt.Sprintf("%.2f%%", percent), "under 1%", percent < 1)},
	}.print()
	return nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f", ratio(d, time.Millisecond)) }

// delays are how long each probe took to arrive. A probe's value is when it was sent.
type delays []time.Duration

func (d *delays) note(value []byte, start time.Time) {
	*d = append(*d, time.Since(start)-time.Duration(binary.BigEndian.Uint64(value)))
}

func (d delays) percentile(p int) time.Duration {
	sorted := slices.Sorted(slices.Values(d[warmUpProbes:]))
	return sorted[len(sorted)*p/100]
}

// probe sends single records, which karrow and franz-go wait for side by side.
func (l *lab) probe(ctx context.Context, t topic) (ours, theirs delays, err error) {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	ends, err := l.admin.ListEndOffsets(ctx, t.Name)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, nil, err
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(l.brokers...),
		kgo.ConsumePartitions(ends.KOffsets()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, nil, err
	}
	defer consumer.Close()

	start, j := time.Now(), job{Brokers: l.brokers, Topic: t, Stream: streamJob{Live: true}}
	err = withStream(ctx, j, &meter{dials: map[string]int{}}, batch.StreamOptions{}, func(_ *batch.Source, stream *batch.Stream) error {
		var failures [3]error
		var parties sync.WaitGroup
		for i, party := range []func() error{
			func() error { return sendProbes(ctx, j, start) },
			func() error { return ours.awaitWithKarrow(ctx, stream, start) },
			func() error { return theirs.awaitWithFranz(ctx, consumer, start) },
		} {
			parties.Go(func() {
				if failures[i] = party(); failures[i] != nil {
					cancel()
				}
			})
		}
		parties.Wait()
		return errors.Join(failures[:]...)
	})
	return ours, theirs, err
}

func promptProducer(j job) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(j.Brokers...), kgo.DefaultProduceTopic(j.Topic.Name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
}

func sendProbes(ctx context.Context, j job, start time.Time) error {
	producer, err := promptProducer(j)
	if err != nil {
		return err
	}
	defer producer.Close()
	random := rand.New(rand.NewPCG(3, 4))
	for range probes {
		time.Sleep(time.Duration(random.Int64N(int64(2 * meanProbeGap))))
		record := &kgo.Record{Partition: random.Int32N(j.Topic.Partitions), Value: make([]byte, j.Topic.ValueBytes)}
		binary.BigEndian.PutUint64(record.Value, uint64(time.Since(start)))
		if err := producer.ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

func (d *delays) awaitWithKarrow(ctx context.Context, stream *batch.Stream, start time.Time) error {
	for len(*d) < probes {
		mb, err := stream.Next(ctx)
		if err != nil {
			return err
		}
		for mb.Next() {
			values := mb.Record().Column(mb.Schema().FieldIndices("value")[0]).(*array.Binary)
			for i := range values.Len() {
				d.note(values.Value(i), start)
			}
		}
		if err := mb.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *delays) awaitWithFranz(ctx context.Context, consumer *kgo.Client, start time.Time) error {
	for len(*d) < probes {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { d.note(r.Value, start) })
	}
	return nil
}

func idle(ctx context.Context, j job, m *meter) error {
	return withStream(ctx, j, m, batch.StreamOptions{}, func(_ *batch.Source, stream *batch.Stream) error {
		var cpu [2]time.Duration
		for i, duration := range []time.Duration{idleSettling, idleTime} {
			waiting, cancel := context.WithTimeout(ctx, duration)
			err := takeBatch(waiting, stream, m)
			cancel()
			if err != nil && !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			if cpu[i], _, err = spent(); err != nil {
				return err
			}
		}
		m.result.Stream.IdleCPU = cpu[1] - cpu[0]
		return nil
	})
}
