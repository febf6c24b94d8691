package testbroker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// The kit is checked against franz-go's consumer, so that a mistake in it
// cannot cancel out the same mistake in karrow.
func requireConsumed(t *testing.T, b *testbroker.Broker, topic string, want []testbroker.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	client := b.NewClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var got []testbroker.Record
	for len(got) < len(want) {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			got = append(got, testbroker.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value})
		}
	}
	require.Equal(t, want, got)
}

func TestAnotherClientReadsWhatTheHelpersWrite(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 3, 1)
	b.RecreateTopic(topic, 1)
	b.AddPartitions(topic, 2)

	want := b.Fill(topic, 1, 10, 4)[5:]
	b.DeleteRecords(topic, 1, 5)
	for _, codec := range testbatch.Codecs() {
		want = append(want, b.ProduceCompressed(topic, 1, codec, testbatch.Numbered(0, 3)...)...)
	}
	aborted, committed := b.Begin(), b.Begin()
	aborted.Produce(topic, 1, testbatch.Numbered(0, 2)...)
	want = append(want, committed.Produce(topic, 1, testbatch.Numbered(2, 4)...)...)
	aborted.Abort()
	committed.Commit()

	require.EqualValues(t, 34, b.End(topic, 1))
	requireConsumed(t, b, topic, want)
}

func TestAnotherClientReadsAScriptedLog(t *testing.T) {
	f := testbroker.Fake(t)
	log := f.Script(
		testbatch.Batch{From: 0, Until: 10, Records: testbatch.At(0, 3)},
		testbatch.Batch{From: 10, Until: 20},
		testbatch.Batch{Records: testbatch.At(20), Producer: 1},
		testbatch.Batch{From: 21, Producer: 1, Marker: testbatch.Abort},
		testbatch.Batch{Records: testbatch.At(22)},
	)
	log.Elect(22, testbatch.Batch{Records: testbatch.At(23), Codec: testbatch.Zstd})

	require.EqualValues(t, 1, f.Cluster.PartitionInfo(log.Topic, 0).Epoch)
	requireConsumed(t, f.Broker, log.Topic, testbatch.At(0, 3, 23))
}
