package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
)

var karrowEnduring = contestant{name: "karrow, long stream", countsOnly: true, run: endure}

var enduranceSuite = suite{name: "endurance", about: "A long stream", contestants: []contestant{karrowEnduring}, run: runEndurance}

const (
	footprints = 10
	// Over 90,000 micro-batches, a leak of 3 bytes in each would exceed this.
	heapSlack = 256 << 10
	// Fetches in flight and their connections come and go.
	goroutineSlack = 8
)

// A footprint is what a process holds between two micro-batches.
type footprint struct {
	Heap       int64 // live, without the fetched data that the memory budget bounds
	Goroutines int
}

func runEndurance(ctx context.Context, l *lab) error {
	rows := table{{"micro-batches", "heap after a tenth, KiB", "at the end", "goroutines after a tenth", "at the end", "CPU, µs a micro-batch"}}
	for _, c := range []struct {
		title string
		topic topic
		job   streamJob
	}{
		// The backlog outlasts the run, so that the last footprint is taken under the same conditions as the first.
		{"from a backlog", topic{Name: "bench-backlog", Partitions: 4, PerPartition: 200_000, ValueBytes: 100}, streamJob{MaxOffsets: 4, Batches: 100_000}},
		{"each waited for", topic{Name: "bench-trickle", Partitions: 4, ValueBytes: 100}, streamJob{MaxOffsets: 1, Batches: 5_000, Live: true}},
	} {
		if err := l.fill(ctx, c.topic); err != nil {
			return err
		}
		step := footprints * int(c.topic.Partitions)
		c.job.Batches = max(int(float64(c.job.Batches)*min(l.scale, 1))/step, 1) * step
		c.topic.PerPartition = int64(c.job.Batches) * c.job.MaxOffsets / int64(c.topic.Partitions) // what the run reads
		j := job{Topic: c.topic, Stream: c.job}
		r, err := l.measure(ctx, karrowEnduring, j)
		if err != nil {
			return err
		}
		if err := l.profile(ctx, j, []contestant{karrowEnduring}); err != nil {
			return err
		}
		first, last := r.Stream.Footprints[0], r.Stream.Footprints[footprints-1]
		rows.add(fmt.Sprintf("%d, %s", c.job.Batches, c.title),
			fmt.Sprint(first.Heap>>10), judged(fmt.Sprint(last.Heap>>10), "flat", last.Heap <= first.Heap+heapSlack),
			fmt.Sprint(first.Goroutines), judged(fmt.Sprint(last.Goroutines), "flat", last.Goroutines <= first.Goroutines+goroutineSlack),
			fmt.Sprint(r.CPU.Microseconds()/int64(c.job.Batches)))
	}
	rows.print()
	return nil
}

func endure(ctx context.Context, j job, m *meter) error {
	producer, err := promptProducer(j)
	if err != nil {
		return err
	}
	defer producer.Close()
	return withStream(ctx, j, m, batch.StreamOptions{}, func(src *batch.Source, stream *batch.Stream) error {
		for done := 1; done <= j.Stream.Batches; done++ {
			if j.Stream.Live {
				record := &kgo.Record{Partition: int32(done) % j.Topic.Partitions, Value: make([]byte, j.Topic.ValueBytes)}
				if err := producer.ProduceSync(ctx, record).FirstErr(); err != nil {
					return err
				}
			}
			if err := takeBatch(ctx, stream, m); err != nil {
				return err
			}
			if done%(j.Stream.Batches/footprints) == 0 {
				m.result.Stream.Footprints = append(m.result.Stream.Footprints, footprintOf(src))
			}
		}
		return nil
	})
}

func footprintOf(src *batch.Source) footprint {
	for {
		held := src.Stats().Pool.HeldBytes
		runtime.GC()
		runtime.GC() // The second empties the pools of recycled buffers.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		if src.Stats().Pool.HeldBytes == held { // or else a fetch ended meanwhile
			return footprint{int64(stats.HeapAlloc) - held, runtime.NumGoroutine()}
		}
	}
}
