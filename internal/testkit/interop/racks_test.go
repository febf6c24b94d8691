//go:build unix

package interop_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestNearReplicaServesUntilItDies(t *testing.T) {
	const near = 2
	c := startFailingCluster(t, func(node int, _ string, properties map[string]string) {
		properties["broker.rack"] = fmt.Sprint("rack", node)
		properties["replica.selector.class"] = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	})
	topic := c.createTopic(t, []int32{0, 1, near}, []int32{1, 0, near})
	unreplicated := c.createTopic(t, []int32{0}, []int32{near})
	openSource := func() *batch.Source {
		config := c.Config()
		config.Rack = "rack2"
		pool, err := consumerpool.Open(config, consumerpool.Config{FetchBytes: 1})
		require.NoError(t, err)
		source := batch.NewSource(pool)
		t.Cleanup(source.Close)
		return source
	}
	recordsFrom := func(source *batch.Source) (nearby, far int64) {
		stats := source.Stats().Cluster
		nearby = stats.Brokers[c.Addrs()[near]].Records
		return nearby, stats.Total.Records - nearby
	}
	written := testrows.Set{}
	write := func(count int) {
		for partition := range int32(2) {
			tp := offsetrange.TopicPartition{Topic: topic, Partition: partition}
			written[tp] = append(written[tp], c.Fill(topic, partition, count, 10)...)
		}
	}
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	streaming := openSource()
	stream, err := streaming.Stream(t.Context(), query, batch.StreamOptions{})
	require.NoError(t, err)
	defer stream.Close()
	streamed := testrows.Set{}
	catchUp := func() {
		for count(streamed) < count(written) {
			readInto(t, stream, streamed)
		}
		testrows.RequireSet(t, written, streamed)
	}
	others, err := openSource().Stream(t.Context(), batch.Query{Topics: offsetrange.Topics(unreplicated)}, batch.StreamOptions{Interval: time.Millisecond})
	require.NoError(t, err)
	defer others.Close()

	for range 3 {
		write(100)
		catchUp()
	}
	nearby, far := recordsFrom(streaming)
	t.Logf("the stream had %d records from the near replica, and %d from the leaders", nearby, far)
	assert.Greater(t, nearby, 2*far, "a busy machine may drop the replica from the ISR for a moment")

	reading := openSource()
	query.BatchRows = 10
	rows, err := reading.Read(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	read := testrows.Set{}
	require.True(t, rows.Next(), rows.Err())
	read.Add(rows.Record())

	require.NoError(t, c.Cluster.Pause(near))
	for rows.Next() {
		read.Add(rows.Record())
	}
	require.NoError(t, rows.Err())
	testrows.RequireSet(t, written, read)
	nearby, far = recordsFrom(reading)
	assert.Positive(t, nearby)
	assert.Positive(t, far)

	c.Cluster.Kill(near)
	write(100)
	catchUp()
	assert.Positive(t, streaming.Stats().Pool.ReplicaFallbacks)
	assert.Empty(t, streaming.Stats().Pool.Faults)

	// The dead broker had the only replica of one partition, which now has no leader.
	alive, orphan := offsetrange.TopicPartition{Topic: unreplicated}, offsetrange.TopicPartition{Topic: unreplicated, Partition: 1}
	want, got := testrows.Set{alive: c.Fill(unreplicated, 0, 10, 10)}, testrows.Set{}
	readInto(t, others, got)
	testrows.RequireSet(t, want, got)
	assert.Positive(t, others.Lag()[orphan])
}

func count(set testrows.Set) (total int) {
	for _, records := range set {
		total += len(records)
	}
	return total
}

// readInto reads and commits one micro-batch.
func readInto(t *testing.T, stream *batch.Stream, set testrows.Set) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), failingPatience)
	defer cancel()
	mb, err := stream.Next(ctx)
	require.NoError(t, err)
	for mb.Next() {
		set.Add(mb.Record())
	}
	require.NoError(t, mb.Commit(ctx))
}
