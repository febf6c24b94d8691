//go:build unix

package interop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// ledger writes to a topic with an idempotent producer of another library, and
// keeps what the brokers acknowledged.
type ledger struct {
	topic      string
	partitions int32
	client     *kgo.Client

	mu      sync.Mutex
	serial  int64
	written testrows.Set
}

func (c failingCluster) ledger(topic string, partitions int32) *ledger {
	return &ledger{topic: topic, partitions: partitions, written: testrows.Set{}, client: c.NewClient(
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.ProduceRequestTimeout(2*time.Second), kgo.RequestTimeoutOverhead(time.Second),
	)}
}

func (l *ledger) partition(partition int32) offsetrange.TopicPartition {
	return offsetrange.TopicPartition{Topic: l.topic, Partition: partition}
}

// write appends batches of one record to each partition. No two records are alike.
func (l *ledger) write(ctx context.Context, batches int) error {
	for range batches {
		var sent []*kgo.Record
		l.mu.Lock()
		for partition := range l.partitions {
			l.serial++
			sent = append(sent, &kgo.Record{Topic: l.topic, Partition: partition, Value: fmt.Append(nil, l.serial)})
		}
		l.mu.Unlock()
		if err := l.client.ProduceSync(ctx, sent...).FirstErr(); err != nil {
			return err
		}
		l.mu.Lock()
		for _, r := range sent {
			tp := l.partition(r.Partition)
			l.written[tp] = append(l.written[tp], testbatch.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Value: r.Value})
		}
		l.mu.Unlock()
	}
	return nil
}

// records lists what has been acknowledged so far.
func (l *ledger) records() testrows.Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	set := testrows.Set{}
	for tp, records := range l.written {
		set[tp] = slices.Clone(records)
	}
	return set
}

func (l *ledger) query(t *testing.T) batch.Query {
	query := batch.Query{Topics: offsetrange.Topics(l.topic)}
	query.Allocator, query.PollTimeout = testrows.Allocator(t), failingPatience
	return query
}

// follower runs a stream in the background until it fails or the test ends.
type follower struct {
	ended chan struct{}
	err   error // set once ended is closed

	mu   sync.Mutex
	got  testrows.Set
	gaps []offsetrange.Gap
}

func startFollower(t *testing.T, source *batch.Source, query batch.Query) *follower {
	t.Helper()
	return startStream(t, source, query, nil)
}

func startStream(t *testing.T, source *batch.Source, query batch.Query, member *group.Config) *follower {
	t.Helper()
	stream, err := source.Stream(t.Context(), query, batch.StreamOptions{Group: member, DiscoveryInterval: failingDiscovery})
	require.NoError(t, err)
	f := &follower{ended: make(chan struct{}), got: testrows.Set{}}
	go func() {
		defer close(f.ended)
		defer stream.Close()
		for f.err == nil {
			err := f.takeNext(t.Context(), stream)
			if _, lost := errors.AsType[*group.LostError](err); !lost { // or the new owner repeats the micro-batch
				f.err = err
			}
		}
	}()
	t.Cleanup(func() { <-f.ended })
	return f
}

func (f *follower) takeNext(ctx context.Context, stream *batch.Stream) error {
	mb, err := stream.Next(ctx)
	if err != nil {
		return err
	}
	got, err := testrows.Drain(mb)
	if err != nil {
		return err
	}
	f.mu.Lock()
	for tp, records := range got {
		f.got[tp] = append(f.got[tp], records...)
	}
	f.gaps = append(f.gaps, mb.Gaps()...)
	f.mu.Unlock()
	return mb.Commit(ctx)
}

// await waits until the stream has as many records as want, or has ended.
func (f *follower) await(t *testing.T, want testrows.Set) {
	t.Helper()
	eventually(t, "wait for the stream", func(context.Context) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		for tp, records := range want {
			if f.failure() == nil && len(f.got[tp]) < len(records) {
				return fmt.Errorf("%v has %d of %d records", tp, len(f.got[tp]), len(records))
			}
		}
		return nil
	})
	require.NoError(t, f.failure())
}

func (f *follower) failure() error {
	select {
	case <-f.ended:
		return f.err
	default:
		return nil
	}
}

// requireExactly demands these records, each once and in order, and these gaps.
func (f *follower) requireExactly(t *testing.T, want testrows.Set, gaps ...offsetrange.Gap) {
	t.Helper()
	f.await(t, want)
	f.mu.Lock()
	defer f.mu.Unlock()
	testrows.RequireSet(t, want, f.got)
	require.Equal(t, gaps, f.gaps)
}

// begunRead is a bounded read that has delivered only its first batch.
type begunRead struct {
	*batch.Rows
	got testrows.Set
}

func beginRead(t *testing.T, source *batch.Source, query batch.Query) begunRead {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*failingPatience)
	t.Cleanup(cancel)
	rows, err := source.Read(ctx, query)
	require.NoError(t, err)
	t.Cleanup(rows.Close)
	require.True(t, rows.Next(), rows.Err())
	r := begunRead{rows, testrows.Set{}}
	r.got.Add(rows.Record())
	return r
}

func (r begunRead) finish() error {
	for r.Next() {
		r.got.Add(r.Record())
	}
	return r.Err()
}

// traffic is a topic that is written, streamed and exported without a break.
type traffic struct {
	*ledger
	t           *testing.T
	cluster     failingCluster
	stream      *follower
	group       members
	lakes       []*lake
	stopWriting func()
	// backlog is what was there before the first failure. Bounded reads ask for that.
	backlog testrows.Set
}

const backlogBatches = 30

func (c failingCluster) startTraffic(t *testing.T, replicas ...[]int32) *traffic {
	t.Helper()
	c.revive(t)
	tr := &traffic{ledger: c.ledger(c.createTopic(t, replicas...), int32(len(replicas))), t: t, cluster: c}
	require.NoError(t, tr.write(t.Context(), backlogBatches))
	tr.backlog = tr.records()
	tr.stream = startFollower(t, c.source(t), tr.query(t))
	tr.lakes = []*lake{c.startExport(t, tr.query(t), nil), c.startExport(t, tr.query(t), newGroup())}
	tr.group = c.startMembers(t, tr.query(t), newGroup(), 2)

	stop := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for pace := time.Tick(failingTick); t.Context().Err() == nil; {
			select {
			case <-stop:
				return
			case <-pace:
				if err := tr.write(t.Context(), 1); t.Context().Err() == nil && !assert.NoError(t, err) {
					return
				}
			}
		}
	})
	tr.stopWriting = sync.OnceFunc(func() {
		close(stop)
		writing.Wait()
	})
	t.Cleanup(func() {
		tr.client.Close() // an idempotent producer does not give up a record that it has sent
		tr.stopWriting()
	})
	return tr
}

// endure causes a failure and, without waiting for the cluster to notice, demands
// that it is survived by a read that began before it, by one that begins after it,
// and by the stream, the group and the exports, up to records that are written after it.
func (tr *traffic) endure(failure func()) {
	t := tr.t
	t.Helper()
	query, ends := tr.query(t), map[offsetrange.TopicPartition]int64{}
	for tp := range tr.backlog {
		ends[tp] = backlogBatches
	}
	query.Until = offsetrange.AtOffsets(ends)
	earlier := beginRead(t, tr.cluster.source(t), query)

	failure()

	before := tr.records()
	earlierEnded := make(chan error, 1)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { earlierEnded <- earlier.finish() })
	later := beginRead(t, tr.cluster.source(t), query)
	require.NoError(t, later.finish())
	require.NoError(t, <-earlierEnded)
	for _, r := range []begunRead{earlier, later} {
		testrows.RequireSet(t, tr.backlog, r.got)
		require.Empty(t, r.Gaps())
	}

	// The first two may have been on their way already.
	for tp := range before {
		before[tp] = append(before[tp], make([]testbatch.Record, 3)...)
	}
	tr.stream.await(t, before)
	tr.group.await(t, before)
	for _, lake := range tr.lakes {
		lake.await(t, before)
	}
}

// finish demands every acknowledged record and nothing else: at least once of the
// group, and once of the others.
func (tr *traffic) finish() {
	tr.t.Helper()
	tr.stopWriting()
	written := tr.records()
	tr.stream.requireExactly(tr.t, written)
	tr.group.requireAtLeastOnce(tr.t, written)
	for _, lake := range tr.lakes {
		lake.await(tr.t, written)
		lake.stop()
		require.NoError(tr.t, lake.failure())
		lake.requireOnce(tr.t, written)
	}
}
