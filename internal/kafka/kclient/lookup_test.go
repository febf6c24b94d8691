package kclient_test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestSelectionsListTheirPartitionsInOrder(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	orders := testbroker.Name()
	ordersEU := orders + "-eu"
	b.CreateTopic(orders, 3)
	b.CreateTopic(ordersEU, 1)
	both := slices.Concat(partitionsOf(orders, 0, 1, 2), partitionsOf(ordersEU, 0))
	client := open(t, b.Config())

	for _, tc := range []struct {
		selection offsetrange.Selection
		want      []offsetrange.TopicPartition
	}{
		{offsetrange.Topics(ordersEU, orders, orders), both},
		{offsetrange.Partitions(partitionsOf(orders, 2, 0)...), partitionsOf(orders, 0, 2)},
		{offsetrange.Pattern(orders + ".*"), both},
		{offsetrange.Pattern(orders), partitionsOf(orders, 0, 1, 2)},
		{offsetrange.Pattern(orders[1:]), nil},
	} {
		got, err := client.Select(t.Context(), tc.selection)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got, tc.selection.String())
	}
}

func TestPatternsSkipInternalTopics(t *testing.T) {
	t.Parallel()
	const internal = "__transaction_state"
	b := testbroker.New(t)
	topic := "__" + testbroker.Name() // underscores alone do not make a topic internal
	b.CreateTopic(topic, 1)
	if testbroker.IsReal() {
		b.Begin() // makes Kafka create the topic
	} else {
		b.CreateTopic(internal, 1, "kfake.is_internal=true")
	}
	client := open(t, b.Config())

	matched, err := client.Select(t.Context(), offsetrange.Pattern(internal+"|"+regexp.QuoteMeta(topic)))
	require.NoError(t, err)
	assert.Equal(t, partitionsOf(topic, 0), matched)

	named, err := client.Select(t.Context(), offsetrange.Topics(internal))
	require.NoError(t, err)
	assert.NotEmpty(t, named, "it can still be read by name")
}

func TestMissingTopicIsNamedAndNeverCreated(t *testing.T) {
	t.Parallel()
	var b *testbroker.Broker
	if testbroker.IsReal() {
		b = testbroker.Real(t) // which creates topics on request by default
	} else {
		b = testbroker.Fake(t, kfake.AllowAutoTopicCreation()).Broker
	}
	present, missing := b.Topic(1), testbroker.Name()
	client := open(t, b.Config())

	_, err := client.Select(t.Context(), offsetrange.Topics(present, missing))
	var unknown *cluster.UnknownTopicError
	require.ErrorAs(t, err, &unknown)
	assert.Equal(t, missing, unknown.Topic)
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.ErrorIs(t, err, cluster.UnknownTopicOrPartition)

	logs, err := client.Logs(t.Context(), partitionsOf(missing, 0))
	require.NoError(t, err)
	assert.Empty(t, logs)
	assert.False(t, b.TopicExists(missing))
}

func TestMissingAssignedPartitionIsAnError(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(2)

	_, err := open(t, b.Config()).Select(t.Context(), offsetrange.Partitions(partitionsOf(topic, 1, 2)...))
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.ErrorContains(t, err, "no partition 2")
}

func TestMetadataIsNeverStale(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	client := open(t, b.Config())
	describe := func() kclient.Topic {
		metadata, err := client.Metadata(t.Context(), []string{topic})
		require.NoError(t, err)
		return metadata.Topics[topic]
	}
	first := describe()
	assert.Equal(t, offsetrange.TopicID(b.TopicID(topic)), first.ID)

	b.AddPartitions(topic, 3)
	assert.Len(t, describe().Leaders, 3)
	b.RecreateTopic(topic, 1)
	assert.NotEqual(t, first.ID, describe().ID)
}

func TestLatestDependsOnTheIsolationLevel(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(2)
	b.Fill(topic, 0, 10, 10)
	b.DeleteRecords(topic, 0, 4)
	b.Begin().Produce(topic, 0, testbatch.At(10)...)
	b.Fill(topic, 0, 5, 5)
	tps := partitionsOf(topic, 0, 1)

	for isolation, end := range map[cluster.Isolation]int64{cluster.ReadCommitted: 10, cluster.ReadUncommitted: 16} {
		config := b.Config()
		config.Isolation = isolation
		logs, err := open(t, config).Logs(t.Context(), tps)
		require.NoError(t, err)
		empty := planning.Log{TopicID: b.TopicID(topic), Epoch: offsetrange.EpochOf(0)}
		filled := empty
		filled.Start, filled.End, filled.HighWatermark = 4, end, 16
		assert.Equal(t, map[offsetrange.TopicPartition]planning.Log{tps[0]: filled, tps[1]: empty}, logs, isolation.String())
	}
}

func TestEachPartitionIsLookedUpAtItsOwnTime(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(5)
	for partition := range int32(4) {
		b.Fill(topic, partition, 10, 4)
	}
	tps := partitionsOf(topic, 0, 1, 2, 3, 4)
	const base = testbatch.BaseTimestamp

	hints, err := open(t, b.Config()).Hints(t.Context(), map[offsetrange.TopicPartition]int64{
		tps[0]: -1, // which on the wire would mean latest
		tps[1]: base + 5,
		tps[2]: base + 6,
		tps[3]: base + 10,
		tps[4]: base,
	})
	require.NoError(t, err)
	none := kclient.Listed{Offset: -1, Stamp: -1}
	assert.Equal(t, map[offsetrange.TopicPartition]kclient.Listed{
		tps[0]: {Offset: 0, Stamp: base}, tps[1]: {Offset: 5, Stamp: base + 5}, tps[2]: {Offset: 6, Stamp: base + 6}, tps[3]: none, tps[4]: none,
	}, hints)
}

func TestLookUpsAreBatchedPerLeader(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.NumBrokers(3))
	topic := f.Topic(300)
	client := open(t, f.Config())
	tps, err := client.Select(t.Context(), offsetrange.Topics(topic))
	require.NoError(t, err)
	requests := f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Observe: true, Count: -1})

	logs, err := client.Logs(t.Context(), tps)
	require.NoError(t, err)
	assert.Len(t, logs, 300)
	assert.LessOrEqual(t, requests.Hits(), 3*3, "three questions to each of three leaders")
}

func TestLookUpsAreRetriedOnlyWhileThatMayHelp(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault kfake.Fault
		want  error
	}{
		"passing":  {kfake.Fault{Err: kerr.NotLeaderForPartition, Count: 4}, nil},
		"final":    {kfake.Fault{Err: kerr.TopicAuthorizationFailed, Count: 3}, cluster.ErrAccessDenied},
		"too long": {kfake.Fault{Err: kerr.LeaderNotAvailable, Count: -1}, cluster.LeaderNotAvailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t)
			topic := f.Topic(1)
			tc.fault.Keys = []kmsg.Key{kmsg.ListOffsets}
			f.Cluster.Fault(tc.fault)
			config := f.Config()
			if tc.fault.Count < 0 {
				config.RetryTimeout = 200 * time.Millisecond
			}

			_, err := open(t, config).Logs(t.Context(), partitionsOf(topic, 0))
			assert.ErrorIs(t, err, tc.want)
		})
	}
}

func TestTruncationIsFoundByLeaderEpoch(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(testbatch.Batch{Records: testbatch.Numbered(0, 30)}, testbatch.Batch{Records: testbatch.Numbered(30, 50)})
	log.Elect(30, testbatch.Batch{Records: testbatch.Numbered(30, 80)})
	tp := partitionsOf(log.Topic, 0)[0]
	client := open(t, f.Config())

	logs, err := client.Logs(t.Context(), partitionsOf(log.Topic, 0))
	require.NoError(t, err)

	for position, truncated := range map[offsetrange.Position]bool{
		{Offset: 50, Epoch: offsetrange.EpochOf(0)}: true,
		{Offset: 31, Epoch: offsetrange.EpochOf(0)}: true,
		{Offset: 30, Epoch: offsetrange.EpochOf(0)}: false,
		{Offset: 50, Epoch: offsetrange.EpochOf(1)}: false,
		{Offset: 50}: false,
	} {
		rest := offsetrange.Between(tp, position, offsetrange.Position{Offset: offsetrange.Latest})
		fitted, gaps, err := client.Fit(t.Context(), []offsetrange.Range{rest}, logs)
		require.NoError(t, err)
		if truncated {
			assert.Equal(t, []offsetrange.Gap{{TopicPartition: tp, From: 30, Until: position.Offset, Cause: offsetrange.LogTruncated}}, gaps)
			assert.EqualValues(t, 30, fitted[0].From)
		} else {
			assert.Empty(t, gaps, "%+v", position)
			assert.Equal(t, position.Offset, fitted[0].From)
		}
	}
}
