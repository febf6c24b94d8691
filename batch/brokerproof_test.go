package batch_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// editMetadata answers with the cluster's present metadata, as edit changes it, until the result is called.
func editMetadata(t *testing.T, f *testbroker.FakeBroker, edit func(*kmsg.MetadataResponse)) (restore func()) {
	t.Helper()
	edited, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), f.NewClient())
	require.NoError(t, err)
	edit(edited)
	var over atomic.Bool
	f.Cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if over.Load() {
			return nil, nil, false
		}
		f.Cluster.KeepControl()
		response := *edited
		response.Version = request.GetVersion()
		return &response, nil, true
	})
	return func() { over.Store(true) }
}

func recordsBetween(from, until int64) testbatch.Batch {
	return testbatch.Batch{Records: testbatch.Numbered(from, until)}
}

func TestMetadataThatProvesNothingIsNeitherLossNorAnEmptyRead(t *testing.T) {
	t.Parallel()
	deny := func(m *kmsg.MetadataResponse) {
		m.Topics[0].ErrorCode, m.Topics[0].Partitions = int16(cluster.UnknownTopicOrPartition), nil
	}
	for name, edit := range map[string]func(*kmsg.MetadataResponse){
		"empty":         func(m *kmsg.MetadataResponse) { m.Brokers, m.Topics = nil, nil },
		"no brokers":    func(m *kmsg.MetadataResponse) { deny(m); m.Brokers = nil },
		"no cluster ID": func(m *kmsg.MetadataResponse) { deny(m); m.ClusterID = nil },
		"no partitions": func(m *kmsg.MetadataResponse) { m.Topics[0].Partitions = nil },
		"a partition lacking": func(m *kmsg.MetadataResponse) {
			m.Topics[0].Partitions = []kmsg.MetadataResponseTopicPartition{{Partition: 1}}
		},
		"a passing error": func(m *kmsg.MetadataResponse) { deny(m); m.Topics[0].ErrorCode = int16(cluster.LeaderNotAvailable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t)
			topic, written := fill(f.Broker, 5, 5)
			config := f.Config()
			config.RetryTimeout = 50 * time.Millisecond
			source := openSource(t, config)
			positions := mustPlan(t, source, whole(topic)).End
			pattern := batch.Query{Topics: offsetrange.Pattern(topic)}
			restore := editMetadata(t, f, edit)

			_, err := source.PlanFrom(t.Context(), tolerant(whole(topic)), positions)
			assert.True(t, cluster.Retriable(err), "from positions: %v", err)
			_, err = source.Plan(t.Context(), pattern)
			assert.True(t, cluster.Retriable(err), "by pattern: %v", err)

			restore()
			requireRead(t, source, pattern, written)
		})
	}
}

func TestAnotherClusterBehindTheAddressEndsWhateverRuns(t *testing.T) {
	t.Parallel()
	next := func(options batch.StreamOptions) func(*testing.T, *batch.Source, string) func() error {
		return func(t *testing.T, source *batch.Source, topic string) func() error {
			t.Helper()
			query := tolerant(whole(topic))
			query.From = offsetrange.AtEarliest()
			stream := openStream(t, source, query, options)
			commitNext(t, stream)
			return func() error {
				_, err := stream.Next(within(t, 30*time.Second))
				return err
			}
		}
	}
	for name, begin := range map[string]func(*testing.T, *batch.Source, string) (goOn func() error){
		"stream": next(batch.StreamOptions{}),
		"group":  next(batch.StreamOptions{Group: &group.Config{ID: "readers"}}),
		"a fetch that needs no metadata": func(t *testing.T, source *batch.Source, topic string) func() error {
			t.Helper()
			planned := mustPlan(t, source, whole(topic)).Ranges[0]
			planned.TopicID = offsetrange.TopicID{}
			return func() error {
				rd, err := reader.Open(t.Context(), source.Pool(), planned, reader.Options{AllowDataLoss: true})
				require.NoError(t, err)
				assert.False(t, rd.Next())
				return rd.Err()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := testbroker.Fake(t, kfake.ClusterID("first")), testbroker.Fake(t, kfake.ClusterID("second"))
			topic, _ := fill(first.Broker, 5)
			second.CreateTopic(topic, 1)
			second.Fill(topic, 0, 20, 20)
			// Without topic IDs, only the cluster's gives it away.
			for _, f := range []*testbroker.FakeBroker{first, second} {
				editMetadata(t, f, func(m *kmsg.MetadataResponse) { m.Topics[0].TopicID = [16]byte{} })
			}
			proxy, config := first.Proxy()
			var leadsTo atomic.Pointer[string]
			leadsTo.Store(&first.Addrs()[0])
			config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return proxy.Dial(ctx, network, *leadsTo.Load())
			}
			config.IdleTimeout = 20 * time.Millisecond
			source := openSource(t, config)
			goOn := begin(t, source, topic)

			leadsTo.Store(&second.Addrs()[0])
			proxy.DropAll()

			var other *cluster.OtherClusterError
			require.ErrorAs(t, goOn(), &other)
			assert.Equal(t, &cluster.OtherClusterError{Expected: "first", Found: "second"}, other)
			assert.False(t, cluster.Retriable(other))
		})
	}
}

func TestLogThatIsNoLongerTheOneThatWasReadIsLoss(t *testing.T) {
	t.Parallel()
	// Each goes on from a log that has [0, 10) of epoch 0, and [10, 20) of epoch 2.
	for name, change := range map[string]func(*testbroker.Log) (end int64){
		"restored, and shorter":     func(l *testbroker.Log) int64 { l.Restore(1, 10, recordsBetween(10, 15)); return 15 },
		"restored, and regrown":     func(l *testbroker.Log) int64 { l.Restore(1, 10, recordsBetween(10, 30)); return 30 },
		"a replica that ran ahead":  func(l *testbroker.Log) int64 { l.Revive(0, 10, recordsBetween(10, 30)); return 30 },
		"one that missed an epoch ": func(l *testbroker.Log) int64 { l.Revive(1, 10, recordsBetween(10, 30)); return 30 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t)
			log := f.Script(recordsBetween(0, 10))
			log.Elect(10)
			log.Elect(10, recordsBetween(10, 20))
			query := whole(log.Topic)
			query.From = offsetrange.AtEarliest()
			stored := batch.StreamOptions{Checkpoint: &memoryStore{}, AvailableNow: true}
			drainAvailable(t, openStream(t, openSource(t, f.Config()), query, stored))
			running := openStream(t, openSource(t, f.Config()), tolerant(query), batch.StreamOptions{})
			commitNext(t, running)
			plan := mustPlan(t, openSource(t, f.Config()), query)

			now := testrows.Set{tp(log.Topic, 0): testbatch.Numbered(0, change(log))}

			lost := gapIn(log.Topic, 0, 20, offsetrange.LogTruncated)
			assert.Equal(t, []offsetrange.Gap{lost}, follow(t, running, now))
			_, err := openSource(t, f.Config()).Stream(t.Context(), query, stored)
			assert.Equal(t, lost, lossIn(t, err))
			_, err = openSource(t, f.Config()).PlanFrom(t.Context(), query, plan.End)
			assert.Equal(t, lost, lossIn(t, err))
		})
	}
}

func TestPlannedRangeIsNotReadFromARestoredLog(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(recordsBetween(0, 10))
	log.Elect(10, recordsBetween(10, 20))
	planned := mustPlan(t, openSource(t, f.Config()), whole(log.Topic)).Ranges[0]
	log.Restore(0, 10, recordsBetween(10, 30))

	rd, err := reader.Open(t.Context(), openSource(t, f.Config()).Pool(), planned, reader.Options{})
	require.NoError(t, err)
	defer rd.Close()
	require.False(t, rd.Next())
	assert.Equal(t, gapIn(log.Topic, 0, 20, offsetrange.LogTruncated), lossIn(t, rd.Err()))
}

func TestFormerLeaderThatIsCutOffCannotPassForARestore(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(recordsBetween(0, 10))
	log.Elect(10, recordsBetween(10, 20))
	positions := mustPlan(t, openSource(t, f.Config()), whole(log.Topic)).End
	editMetadata(t, f, func(m *kmsg.MetadataResponse) {
		m.Brokers = append(m.Brokers, kmsg.MetadataResponseBroker{NodeID: 7, Host: "successor", Port: 9092})
		m.Topics[0].Partitions[0].LeaderEpoch = 0
	})
	log.Restore(0, 10)
	config := f.Config()
	config.RetryTimeout = time.Nanosecond
	config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr != f.Addrs()[0] {
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}

	_, err := openSource(t, config).PlanFrom(t.Context(), tolerant(whole(log.Topic)), positions)
	assert.ErrorIs(t, err, cluster.FencedLeaderEpoch)
}

func TestLeadersThatWroteNothingAreNotLossInABacklog(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(recordsBetween(0, 10), recordsBetween(10, 20), recordsBetween(20, 30))
	query := whole(log.Topic)
	query.From = at(testbatch.BaseTimestamp + 5)
	options := batch.StreamOptions{Checkpoint: &memoryStore{}, MaxOffsets: 10}
	got := testrows.Set{}
	for range 3 {
		log.Elect(30)
		stream := openStream(t, openSource(t, f.Config()), query, options)
		_, rows := commitNext(t, stream)
		merge(got, rows)
		stream.Close()
	}
	testrows.RequireRecords(t, testbatch.Numbered(5, 30), got[tp(log.Topic, 0)])
}

func TestEpochThatCompactionTookIsNotLoss(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(recordsBetween(0, 10))
	log.Elect(10, recordsBetween(10, 20))
	source := openSource(t, f.Config())
	positions := mustPlan(t, source, whole(log.Topic)).End
	log.Elect(10, recordsBetween(25, 30)) // a replica that copied the compacted log

	plan, err := source.PlanFrom(t.Context(), whole(log.Topic), positions)
	require.NoError(t, err)
	assert.EqualValues(t, 20, plan.Ranges[0].From)
}

// Before Kafka 2.3, only a client with a right on the whole cluster may ask where an epoch ended.
func TestReadNeedsNoRightToAskAboutEpochs(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic, written := fill(f.Broker, 5)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, f.Cluster.LeaderFor(topic, 0)))
	f.Cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		refusal := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{ErrorCode: kerr.ClusterAuthorizationFailed.Code, LeaderEpoch: -1, EndOffset: -1}}
		topics := []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: refusal}}
		return &kmsg.OffsetForLeaderEpochResponse{Version: request.GetVersion(), Topics: topics}, nil, true
	})

	requireRead(t, openSource(t, f.Config()), whole(topic), written)
}
