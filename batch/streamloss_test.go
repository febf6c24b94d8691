package batch_test

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func tolerant(query batch.Query) batch.Query {
	query.AllowDataLoss = true
	return query
}

func lossIn(t *testing.T, err error) offsetrange.Gap {
	t.Helper()
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)
	return loss.Gap
}

func gapIn(topic string, from, until int64, cause offsetrange.Cause) offsetrange.Gap {
	return offsetrange.Gap{TopicPartition: tp(topic, 0), From: from, Until: until, Cause: cause}
}

func TestNewPartitionsAndTopicsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 5)
	query := batch.Query{Topics: offsetrange.Pattern(regexp.QuoteMeta(topic) + "(-late)?"), From: offsetrange.AtLatest()}
	stream := openStream(t, openSource(t, broker.Config()), query, batch.StreamOptions{DiscoveryInterval: quickDiscovery})

	broker.AddPartitions(topic, 2)
	broker.CreateTopic(topic+"-late", 1)
	require.Empty(t, follow(t, stream, testrows.Set{
		tp(topic, 1):         broker.Fill(topic, 1, 4, 2),
		tp(topic+"-late", 0): broker.Fill(topic+"-late", 0, 3, 3),
	}))
}

// Each change comes after 100 records have been committed.
func TestLossStopsAStreamUntilItIsAllowed(t *testing.T) {
	t.Parallel()
	recreate := func(records int) func(*testbroker.Broker, string) ([]testbatch.Record, offsetrange.Gap) {
		return func(broker *testbroker.Broker, topic string) ([]testbatch.Record, offsetrange.Gap) {
			broker.RecreateTopic(topic, 1)
			return broker.Fill(topic, 0, records, 50), gapIn(topic, 100, offsetrange.Latest, offsetrange.TopicReplaced)
		}
	}
	for name, change := range map[string]func(*testbroker.Broker, string) ([]testbatch.Record, offsetrange.Gap){
		"re-created shorter": recreate(20),
		"re-created longer":  recreate(150),
		"deleted": func(broker *testbroker.Broker, topic string) ([]testbatch.Record, offsetrange.Gap) {
			broker.DeleteTopic(topic)
			return nil, gapIn(topic, 100, offsetrange.Latest, offsetrange.PartitionDeleted)
		},
		"overtaken by retention": func(broker *testbroker.Broker, topic string) ([]testbatch.Record, offsetrange.Gap) {
			records := broker.Fill(topic, 0, 50, 10)
			broker.DeleteRecords(topic, 0, 120)
			return records[20:], gapIn(topic, 100, 120, offsetrange.RecordsDeleted)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbroker.New(t)
			topic, written := fill(broker, 100)
			source := openSource(t, broker.Config())
			options := batch.StreamOptions{Checkpoint: &memoryStore{}}
			running := openStream(t, source, whole(topic), options)
			follow(t, running, written)
			survivors, want := change(broker, topic)

			_, err := running.Next(within(t, patience))
			assert.Equal(t, want, lossIn(t, err), "while running")
			running.Close()
			_, err = source.Stream(t.Context(), whole(topic), options)
			assert.Equal(t, want, lossIn(t, err), "after a restart")

			options.AvailableNow = true
			got, _, gaps := drainAvailable(t, openStream(t, source, tolerant(whole(topic)), options))
			assert.Equal(t, []offsetrange.Gap{want}, gaps)
			testrows.RequireRecords(t, survivors, got[tp(topic, 0)])
		})
	}
}

func TestTruncationWhileAStreamIsDownIsNoticedByEpoch(t *testing.T) {
	t.Parallel()
	broker := testbroker.Fake(t)
	log := broker.Script(testbatch.Batch{Records: testbatch.Numbered(0, 5)}, testbatch.Batch{Records: testbatch.Numbered(5, 10)})
	options := batch.StreamOptions{Checkpoint: &memoryStore{}, AvailableNow: true}
	source := openSource(t, broker.Config())
	drainAvailable(t, openStream(t, source, whole(log.Topic), options))

	rewritten := testbatch.At(5, 6, 7, 8, 9, 10, 11)
	log.Elect(5, testbatch.Batch{Records: rewritten})
	want := gapIn(log.Topic, 5, 10, offsetrange.LogTruncated)
	_, err := source.Stream(t.Context(), whole(log.Topic), options)
	assert.Equal(t, want, lossIn(t, err))

	got, _, gaps := drainAvailable(t, openStream(t, source, tolerant(whole(log.Topic)), options))
	assert.Equal(t, []offsetrange.Gap{want}, gaps)
	testrows.RequireRecords(t, rewritten, got[tp(log.Topic, 0)])
}

func TestShrunkenLogDeselectedAndLatePartitionsFollowFailOnDataLoss(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 10)
	late, lateRecords := fill(broker, 10)
	broker.DeleteRecords(late, 0, 4)
	source := openSource(t, broker.Config())
	for _, c := range []struct {
		query  batch.Query
		offset int64
		want   offsetrange.Gap
		rows   testrows.Set
	}{
		{whole(topic), 25, gapIn(topic, 10, 25, offsetrange.PastLogEnd), testrows.Set{}},
		{whole(broker.Topic(1)), 3, gapIn(topic, 3, offsetrange.Latest, offsetrange.Deselected), testrows.Set{}},
		{batch.Query{Topics: offsetrange.Pattern(topic + "|" + late)}, 8, gapIn(late, 0, 4, offsetrange.RecordsDeleted), testrows.Set{
			tp(topic, 0): written[tp(topic, 0)][8:], tp(late, 0): lateRecords[tp(late, 0)][4:],
		}},
	} {
		options := batch.StreamOptions{AvailableNow: true, Resume: offsetrange.Positions{tp(topic, 0): {Offset: c.offset}}}
		_, err := source.Stream(t.Context(), c.query, options)
		assert.Equal(t, c.want, lossIn(t, err))
		got, _, gaps := drainAvailable(t, openStream(t, source, tolerant(c.query), options))
		assert.Equal(t, []offsetrange.Gap{c.want}, gaps)
		testrows.RequireSet(t, c.rows, got)
	}
}

func TestRecordedBatchWhoseTopicWasReplacedIsPassedOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 30)
	options := batch.StreamOptions{Checkpoint: &memoryStore{}, AvailableNow: true}
	nextBatch(t, openStream(t, openSource(t, broker.Config()), whole(topic), options))
	broker.RecreateTopic(topic, 1)
	fresh := broker.Fill(topic, 0, 20, 10)

	source := openSource(t, broker.Config())
	strict := openStream(t, source, whole(topic), options)
	mb, err := strict.Next(t.Context())
	require.NoError(t, err)
	_, err = testrows.Drain(mb)
	assert.Equal(t, gapIn(topic, 0, 30, offsetrange.TopicReplaced), lossIn(t, err))
	require.ErrorIs(t, mb.Commit(t.Context()), batch.ErrIncomplete)
	strict.Close()

	got, _, gaps := drainAvailable(t, openStream(t, source, tolerant(whole(topic)), options))
	assert.Equal(t, []offsetrange.Gap{
		gapIn(topic, 0, 30, offsetrange.TopicReplaced), gapIn(topic, 30, offsetrange.Latest, offsetrange.TopicReplaced),
	}, gaps)
	testrows.RequireRecords(t, fresh, got[tp(topic, 0)])
}

func TestTopicChurnNeverStopsATolerantStream(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	anchor := broker.Topic(1)
	query := tolerant(batch.Query{Topics: offsetrange.Pattern(regexp.QuoteMeta(anchor) + "(-[ab])?")})
	options := batch.StreamOptions{Checkpoint: &memoryStore{}, DiscoveryInterval: quickDiscovery}
	source := openSource(t, broker.Config())
	stream := openStream(t, source, query, options)

	random := rand.New(rand.NewPCG(7, 8))
	for range 12 {
		topic := anchor + []string{"-a", "-b"}[random.IntN(2)]
		want := testrows.Set{tp(anchor, 0): broker.Fill(anchor, 0, 2, 2)}
		switch action := random.IntN(4); {
		case !broker.TopicExists(topic):
			broker.CreateTopic(topic, 1)
		case action == 0:
			broker.DeleteTopic(topic)
		case action == 1:
			broker.RecreateTopic(topic, 1)
		case action == 2:
			stream.Close()
			stream = openStream(t, source, query, options)
		}
		if broker.TopicExists(topic) {
			want[tp(topic, 0)] = broker.Fill(topic, 0, 1+random.IntN(9), 3)
		}
		follow(t, stream, want)
	}
}

func TestLagLeavesOutWhatIsLost(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 10)
	broker.DeleteRecords(topic, 0, 7)
	options := batch.StreamOptions{Resume: offsetrange.Positions{tp(topic, 0): {Offset: 2}}}
	stream := openStream(t, openSource(t, broker.Config()), tolerant(whole(topic)), options)
	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 3}, stream.Lag())
}
