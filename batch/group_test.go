package batch_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func inGroup(id string) batch.StreamOptions {
	return batch.StreamOptions{Group: &group.Config{ID: id, HeartbeatInterval: 20 * time.Millisecond}, DiscoveryInterval: quickDiscovery}
}

func availableInGroup(id string) batch.StreamOptions {
	options := inGroup(id)
	options.AvailableNow = true
	return options
}

func committedOffsets(t *testing.T, b *testbroker.Broker, id string) map[offsetrange.TopicPartition]int64 {
	t.Helper()
	fetched, err := b.Admin().FetchOffsets(t.Context(), id)
	require.NoError(t, err)
	offsets := map[offsetrange.TopicPartition]int64{}
	fetched.Each(func(o kadm.OffsetResponse) { offsets[tp(o.Topic, o.Partition)] = o.At })
	return offsets
}

// nextInBackground lets a stream hand partitions over, or take them, while the test does something else.
func nextInBackground(t *testing.T, stream *batch.Stream) (result func() (*batch.MicroBatch, error)) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var mb *batch.MicroBatch
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		mb, err = stream.Next(ctx)
	}()
	t.Cleanup(func() { cancel(); <-done })
	return func() (*batch.MicroBatch, error) { <-done; return mb, err }
}

func TestGroupGoesOnFromItsCommits(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, written := fill(b, 30, 20, 0)
	source := openSource(t, b.Config())
	stream := openStream(t, source, whole(topic), inGroup(id))
	follow(t, stream, written)
	<-stream.CaughtUp()
	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 30, tp(topic, 1): 20, tp(topic, 2): 0}, committedOffsets(t, b, id))

	b.AddPartitions(topic, 4)
	more := testrows.Set{tp(topic, 3): b.Fill(topic, 3, 5, 5)}
	mb, rows := nextBatch(t, stream)
	testrows.RequireSet(t, more, rows)
	mb.Abandon()
	_, rows = nextBatch(t, stream)
	testrows.RequireSet(t, more, rows)
	require.Len(t, source.Stats().Groups, 1)
	assert.Equal(t, 4, source.Stats().Groups[0].Owned)
	stream.Close()
	assert.Empty(t, source.Stats().Groups)

	query := whole(topic)
	query.From = offsetrange.AtLatest()
	rows, _, _ = drainAvailable(t, openStream(t, source, query, availableInGroup(id)))
	testrows.RequireSet(t, more, rows)
}

func TestGroupKeepsItsFirstLatest(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, _ := fill(b, 10)
	source, query := openSource(t, b.Config()), whole(topic)
	query.From = offsetrange.AtLatest()
	openStream(t, source, query, inGroup(id)).Close()

	later := testrows.Set{tp(topic, 0): b.Fill(topic, 0, 5, 5)}
	rows, _, _ := drainAvailable(t, openStream(t, source, query, availableInGroup(id)))
	testrows.RequireSet(t, later, rows)
}

func TestOpenMicroBatchIsFinishedBeforeTheHandOver(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, _ := fill(b, 10, 10)
	source := openSource(t, b.Config())
	old := openStream(t, source, whole(topic), inGroup(id))
	open, _ := nextBatch(t, old)

	later := testrows.Set{tp(topic, 0): b.Fill(topic, 0, 5, 5), tp(topic, 1): b.Fill(topic, 1, 5, 5)}
	newcomer := openStream(t, source, whole(topic), availableInGroup(id))
	_, err := newcomer.Next(within(t, 100*time.Millisecond))
	require.ErrorIs(t, err, context.DeadlineExceeded, "it neither starts nor ends")
	require.NoError(t, open.Commit(t.Context()))

	_, rows := commitNext(t, old)
	require.Len(t, rows, 1)
	taken, _, _ := drainAvailable(t, newcomer)
	merge(rows, taken)
	testrows.RequireSet(t, later, rows)
}

func TestWaitingStreamHandsOverAtOnce(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{0, time.Hour} {
		b, id := testbroker.New(t), testbroker.Name()
		topic, written := fill(b, 1, 1)
		source, options := openSource(t, b.Config()), inGroup(id)
		options.Interval, options.DiscoveryInterval = interval, time.Hour
		old := openStream(t, source, whole(topic), options)
		follow(t, old, written)
		nextInBackground(t, old)

		newcomer := openStream(t, source, whole(topic), availableInGroup(id))
		_, err := newcomer.Next(within(t, patience))
		require.ErrorIs(t, err, io.EOF)
		assert.Len(t, newcomer.Lag(), 1)
	}
}

func TestCommitAfterLosingThePartitionsFails(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, written := fill(b, 10)
	source, options := openSource(t, b.Config()), inGroup(id)
	options.Group.MaxPollInterval = time.Second
	slow := openStream(t, source, whole(topic), options)
	open, _ := nextBatch(t, slow)

	other := openStream(t, source, whole(topic), inGroup(id))
	follow(t, other, written)
	other.Close()
	require.ErrorAs(t, open.Commit(t.Context()), new(*group.LostError))
	follow(t, slow, testrows.Set{tp(topic, 0): b.Fill(topic, 0, 5, 5)})
}

func TestGroupOffsetOvertakenByRetention(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, _ := fill(b, 10)
	source, query := openSource(t, b.Config()), whole(topic)
	first := openStream(t, source, query, inGroup(id))
	commitNext(t, first)
	first.Close()
	later := b.Fill(topic, 0, 10, 1)
	b.DeleteRecords(topic, 0, 15)

	want := offsetrange.Gap{TopicPartition: tp(topic, 0), From: 10, Until: 15, Cause: offsetrange.RecordsDeleted}
	_, err := source.Stream(t.Context(), query, inGroup(id))
	require.Equal(t, &offsetrange.DataLossError{Gap: want}, err)
	assert.Empty(t, source.Stats().Groups)

	query.AllowDataLoss = true
	rows, _, gaps := drainAvailable(t, openStream(t, source, query, availableInGroup(id)))
	assert.Equal(t, []offsetrange.Gap{want}, gaps)
	testrows.RequireSet(t, testrows.Set{tp(topic, 0): later[5:]}, rows)
}

func TestGroupNoticesADeletedTopic(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 10)
	source, query := openSource(t, b.Config()), whole(topic)
	strict := openStream(t, source, query, inGroup(testbroker.Name()))
	query.AllowDataLoss = true
	tolerant := openStream(t, source, query, inGroup(testbroker.Name()))
	follow(t, strict, written)
	follow(t, tolerant, written)

	rebalances := source.Stats().Groups[0].Rebalances
	b.DeleteTopic(topic)
	require.Eventually(t, func() bool { return source.Stats().Groups[0].Rebalances > rebalances }, patience, time.Millisecond)
	want := offsetrange.Gap{TopicPartition: tp(topic, 0), From: 10, Until: offsetrange.Latest, Cause: offsetrange.PartitionDeleted}
	_, err := strict.Next(within(t, patience))
	assert.Equal(t, &offsetrange.DataLossError{Gap: want}, err)
	mb, _ := commitNext(t, tolerant)
	assert.Equal(t, []offsetrange.Gap{want}, mb.Gaps())

	b.CreateTopic(topic, 1)
	follow(t, tolerant, testrows.Set{tp(topic, 0): b.Fill(topic, 0, 3, 3)})
}

func TestGroupOptionsThatClash(t *testing.T) {
	b := testbroker.New(t)
	source, config := openSource(t, b.Config()), &group.Config{ID: "g"}
	for cause, options := range map[string]batch.StreamOptions{
		"keeps its own positions": {Group: config, Resume: offsetrange.Positions{tp("a", 0): {}}},
		"a state needs a group":   {State: &ledger{}},
		"need a state":            {Group: &group.Config{ID: "g", WarmUps: group.WarmUps{Enabled: true}}},
		"ID is empty":             {Group: &group.Config{}},
	} {
		_, err := source.Stream(t.Context(), whole("a"), options)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
}

func TestNewcomerReadsWhatIsNewerThanTheGroupFromTheStart(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"before the others notice": true, "after the group was down": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, id := testbroker.New(t), testbroker.Name()
			topic, _ := fill(b, 10)
			query, options := batch.Query{Topics: offsetrange.Pattern(topic + ".*"), From: offsetrange.AtLatest()}, inGroup(id)
			options.DiscoveryInterval = time.Hour
			first := openStream(t, openSource(t, b.Config()), query, options)
			if !running {
				first.Close()
			}
			b.AddPartitions(topic, 2)
			b.CreateTopic(topic+"-more", 1)
			want := testrows.Set{tp(topic, 1): b.Fill(topic, 1, 7, 7), tp(topic+"-more", 0): b.Fill(topic+"-more", 0, 3, 3)}

			source := openSource(t, b.Config())
			openStream(t, source, query, inGroup(id)).Close()
			first.Close()
			rows, _, _ := drainAvailable(t, openStream(t, source, query, availableInGroup(id)))
			testrows.RequireSet(t, want, rows)
		})
	}
}

func TestPartitionCountOutlivesTheCommitThatRecordedIt(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, _ := fill(b, 10)
	source, query := openSource(t, b.Config()), whole(topic)
	query.From = offsetrange.AtLatest()
	openStream(t, source, query, inGroup(id)).Close()
	b.AddPartitions(topic, 2)
	want := testrows.Set{tp(topic, 1): b.Fill(topic, 1, 7, 7)}

	member, err := group.Join(t.Context(), source.Pool(), query.Topics, *inGroup(id).Group)
	require.NoError(t, err)
	defer member.Close()
	_, err = member.Poll(t.Context())
	require.NoError(t, err)
	require.NoError(t, member.Commit(t.Context(), offsetrange.Positions{tp(topic, 0): {Offset: 10}}))
	member.Close()
	rows, _, _ := drainAvailable(t, openStream(t, source, query, availableInGroup(id)))
	testrows.RequireSet(t, want, rows)
}

func TestFirstLatestIsCommittedOnceTheCoordinatorKnowsThePartition(t *testing.T) {
	t.Parallel()
	b, id := testbroker.Fake(t), testbroker.Name()
	topic, _ := fill(b.Broker, 10)
	var commits atomic.Int32
	b.Cluster.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		return &kmsg.OffsetCommitResponse{Version: request.GetVersion(), Topics: []kmsg.OffsetCommitResponseTopic{{
			Topic: topic, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: int16(cluster.UnknownTopicOrPartition)}},
		}}}, nil, commits.Add(1) <= 4
	})
	query := whole(topic)
	query.From = offsetrange.AtLatest()
	openStream(t, openSource(t, b.Config()), query, inGroup(id))
	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 10}, committedOffsets(t, b.Broker, id))
}

func TestTopicDeletedUnderAnOpenMicroBatch(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	doomed, _ := fill(b, 10)
	kept, _ := fill(b, 5)
	source, query := openSource(t, b.Config()), whole(doomed, kept)
	strict := openStream(t, source, query, inGroup(testbroker.Name()))
	query.AllowDataLoss = true
	tolerant := openStream(t, source, query, inGroup(id))
	first, _ := nextBatch(t, strict)
	second, _ := nextBatch(t, tolerant)

	b.DeleteTopic(doomed)
	require.NoError(t, first.Commit(t.Context()))
	require.NoError(t, second.Commit(t.Context()))
	assert.EqualValues(t, 5, committedOffsets(t, b, id)[tp(kept, 0)])
	want := offsetrange.Gap{TopicPartition: tp(doomed, 0), From: 10, Until: offsetrange.Latest, Cause: offsetrange.PartitionDeleted}
	_, err := strict.Next(within(t, patience))
	assert.Equal(t, &offsetrange.DataLossError{Gap: want}, err)
	mb, _ := commitNext(t, tolerant)
	assert.Equal(t, []offsetrange.Gap{want}, mb.Gaps())
	follow(t, tolerant, testrows.Set{tp(kept, 0): b.Fill(kept, 0, 3, 3)})
}
