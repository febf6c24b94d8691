package batch_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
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
)

// noticeLog keeps the lines of a log that are notices.
type noticeLog struct {
	mu    sync.Mutex
	lines []string
}

func (n *noticeLog) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if strings.Contains(string(line), cluster.NoticeKey+"=") {
		n.lines = append(n.lines, string(line))
	}
	return len(line), nil
}

func (n *noticeLog) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.lines)
}

func noticing(config cluster.Config) (cluster.Config, *noticeLog) {
	notices := &noticeLog{}
	config.Logger = slog.New(slog.NewTextHandler(notices, nil))
	return config, notices
}

// readNext reads and commits one micro-batch.
func readNext(t *testing.T, stream *batch.Stream) testrows.Set {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	mb, err := stream.Next(ctx)
	require.NoError(t, err)
	got, err := testrows.Drain(mb)
	require.NoError(t, err)
	require.NoError(t, mb.Commit(ctx))
	return got
}

func TestStrayServerErrorsAreRiddenOut(t *testing.T) {
	t.Parallel()
	for _, stray := range []*kerr.Error{kerr.UnknownServerError, {Code: 9999}} {
		f := testbroker.Fake(t)
		topic, written := fill(f.Broker, 30, 30)
		for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetFetch, kmsg.OffsetCommit} {
			f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: stray, Count: 2})
		}
		stream, err := openSource(t, f.Config()).Stream(t.Context(), whole(topic), batch.StreamOptions{Group: &group.Config{ID: "g"}})
		require.NoError(t, err)
		testrows.RequireSet(t, written, readNext(t, stream))
		stream.Close()
	}
}

func TestStalledFirstConnectionsAreLeftForAnother(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 10)
	proxy, config := b.Proxy()
	proxy.SetSilent(true)
	var dials atomic.Int32
	config.Brokers, config.DialTimeout = config.Brokers[:1], time.Second
	config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) <= 2 {
			return proxy.Dial(ctx, network, addr)
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	requireRead(t, openSource(t, config), whole(topic), written)
}

// The bootstrap address is a load balancer's, so it answers while no advertised one does.
func TestAdvertisedAddressesMayAllBeAwayForAMomentInMidStream(t *testing.T) {
	t.Parallel()
	const front = "front.test:9092"
	f := testbroker.Fake(t)
	topic, written := fill(f.Broker, 10)
	var refusals atomic.Int32
	stream, err := openSource(t, cluster.Config{Brokers: []string{front}, Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == front {
			addr = f.Cluster.ListenAddrs()[0]
		} else if refusals.Add(-1) >= 0 {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}).Stream(t.Context(), whole(topic), batch.StreamOptions{})
	require.NoError(t, err)
	defer stream.Close()
	testrows.RequireSet(t, written, readNext(t, stream))

	refusals.Store(5)
	_, _, err = f.Cluster.AddNode(7, 0)
	require.NoError(t, err)
	require.NoError(t, f.Cluster.RemoveNode(0))
	f.Cluster.ShufflePartitionLeaders()
	written[tp(topic, 0)] = f.Fill(topic, 0, 10, 10)
	testrows.RequireSet(t, written, readNext(t, stream))
	assert.Negative(t, refusals.Load())
}

func TestTieredDataIsWaitedForAsLongAsItTakes(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	written := testbatch.Numbered(0, 10)
	log := f.Script(testbatch.Batch{Records: written})
	log.EditFetches(func(request *kmsg.FetchRequest, response *kmsg.FetchResponse) {
		if request.MaxWaitMillis < 3000 { // Kafka 3.6 gives up on the remote read
			response.Topics[0].Partitions[0].RecordBatches = nil
		}
	})
	byTime := whole(log.Topic)
	byTime.From, byTime.ExactTime = at(0), true
	for _, query := range []batch.Query{whole(log.Topic), byTime} {
		requireRead(t, openSource(t, f.Config()), query, testrows.Set{tp(log.Topic, 0): written})
	}
}

func TestLongThrottleIsNoTimeoutAndDelaysNoHeartbeat(t *testing.T) {
	t.Parallel()
	const pause = 1500 * time.Millisecond
	f := testbroker.Fake(t)
	topic, written := fill(f.Broker, 10)
	config, notices := noticing(f.Config())
	config.RequestTimeout = pause / 2
	source := openSource(t, config)
	var beatsBefore, beatsAfter atomic.Int64
	var fetches atomic.Int32
	f.Cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		beats := source.Stats().Groups[0].Heartbeats
		if fetches.Add(1) > 1 {
			beatsAfter.CompareAndSwap(0, beats)
			return nil, nil, false
		}
		beatsBefore.Store(beats)
		return &kmsg.FetchResponse{Version: request.GetVersion(), ThrottleMillis: int32(pause.Milliseconds())}, nil, true
	})
	query := whole(topic)
	query.PollTimeout = pause / 2
	stream, err := source.Stream(t.Context(), query, batch.StreamOptions{Group: &group.Config{ID: "g", HeartbeatInterval: pause / 30}})
	require.NoError(t, err)
	defer stream.Close()

	testrows.RequireSet(t, written, readNext(t, stream))

	assert.Greater(t, beatsAfter.Load()-beatsBefore.Load(), int64(5))
	assert.Equal(t, cluster.ThrottleStats{Count: 1, Time: pause}, source.Stats().Cluster.Throttles[f.Addrs()[0]])
	assert.Len(t, notices.all(), 1)
}

// Kafka also stops reading from the connection, which the mock does not.
func TestKafkasQuotaCostsAMemberNothingButTime(t *testing.T) {
	t.Parallel()
	b := testbroker.Real(t)
	topic, written := b.Topic(1), testrows.Set{}
	for range 5 {
		written[tp(topic, 0)] = append(written[tp(topic, 0)], b.Produce(topic, 0, testrows.Sized(20, 1<<10)...)...)
	}
	config, notices := noticing(b.Config())
	config.ClientID, config.RequestTimeout = "me@"+testbroker.Name()+", team=a b", 2*time.Second
	setQuota := func(op kadm.AlterClientQuotaOp) {
		op.Key = "consumer_byte_rate"
		results, err := b.Admin().AlterClientQuotas(context.WithoutCancel(t.Context()), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &config.ClientID}}, Ops: []kadm.AlterClientQuotaOp{op},
		}})
		require.NoError(t, errors.Join(err, results[0].Err))
	}
	setQuota(kadm.AlterClientQuotaOp{Value: 7 << 10})
	defer setQuota(kadm.AlterClientQuotaOp{Remove: true})
	source, query := openSource(t, config), whole(topic)
	query.PollTimeout = 2 * time.Second
	stream, err := source.Stream(t.Context(), query, batch.StreamOptions{
		Group: &group.Config{ID: testbroker.Name(), SessionTimeout: 6 * time.Second, HeartbeatInterval: 100 * time.Millisecond},
	})
	require.NoError(t, err)
	defer stream.Close()

	testrows.RequireSet(t, written, readNext(t, stream))

	stats := source.Stats()
	var throttled time.Duration
	for _, throttles := range stats.Cluster.Throttles {
		throttled += throttles.Time
	}
	assert.Greater(t, throttled, config.RequestTimeout)
	assert.Zero(t, stats.Groups[0].HeartbeatFailures+stats.Groups[0].Lost+stats.Cluster.Connections.Failed)
	assert.Len(t, notices.all(), 1)
}

func takeLeader(f *testbroker.FakeBroker, topic string, partition int32) *kfake.FaultHandle {
	return f.Cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Topic: topic, Partitions: []int32{partition}, Err: kerr.LeaderNotAvailable, Count: -1,
	})
}

func TestPartitionWithoutALeaderHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, member := range map[string]*group.Config{"alone": nil, "in a group": {ID: "g"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t)
			topic, written := fill(f.Broker, 10, 10)
			config := f.Config()
			config.RetryTimeout = 2 * time.Second
			stream, err := openSource(t, config).Stream(t.Context(), whole(topic), batch.StreamOptions{Group: member, Interval: time.Millisecond})
			require.NoError(t, err)
			defer stream.Close()
			testrows.RequireSet(t, written, readNext(t, stream))

			late := f.Fill(topic, 1, 10, 10)
			absence := takeLeader(f, topic, 1)
			for range 2 {
				want := testrows.Set{tp(topic, 0): f.Fill(topic, 0, 10, 10)}
				testrows.RequireSet(t, want, readNext(t, stream))
			}
			assert.Positive(t, stream.Lag()[tp(topic, 1)])
			assert.EqualValues(t, 10, stream.Positions()[tp(topic, 1)].Offset)

			_, err = stream.Next(t.Context())
			assert.ErrorIs(t, err, cluster.LeaderNotAvailable)
			assert.ErrorContains(t, err, topic+"-1")

			absence.Remove()
			testrows.RequireSet(t, testrows.Set{tp(topic, 1): late}, readNext(t, stream))
			assert.Zero(t, stream.Lag()[tp(topic, 1)])
		})
	}
}

func TestStreamThatResumesWithoutALeaderIsNotDoneWithoutIt(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic, written := fill(f.Broker, 10, 10)
	absence := takeLeader(f, topic, 1)
	stream, err := openSource(t, f.Config()).Stream(t.Context(), whole(topic), batch.StreamOptions{
		AvailableNow: true, Resume: offsetrange.Positions{tp(topic, 0): {}, tp(topic, 1): {}},
	})
	require.NoError(t, err)
	defer stream.Close()
	testrows.RequireSet(t, testrows.Set{tp(topic, 0): written[tp(topic, 0)]}, readNext(t, stream))
	select {
	case <-stream.CaughtUp():
		t.Fatal("caught up too soon")
	default:
	}

	absence.Remove()
	testrows.RequireSet(t, testrows.Set{tp(topic, 1): written[tp(topic, 1)]}, readNext(t, stream))
	_, err = stream.Next(t.Context())
	assert.ErrorIs(t, err, io.EOF)
	<-stream.CaughtUp()
}

func TestPartitionThatIsHandedOverWithoutALeaderHoldsUpNoOtherAndIsJudgedLater(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	kept, _ := fill(f.Broker, 10)
	taken, _ := fill(f.Broker, 10)
	config := f.Config()
	config.RetryTimeout = 2 * time.Second
	source := openSource(t, config)
	plain := group.Config{ID: "g", HeartbeatInterval: 20 * time.Millisecond}
	var absence *kfake.FaultHandle
	member, late := plain, testrows.Set{}
	member.OnRevoked = func(context.Context, []offsetrange.TopicPartition) {
		if absence == nil {
			absence, late[tp(kept, 0)] = takeLeader(f, taken, 0), f.Fill(kept, 0, 10, 10)
		}
	}
	stream, err := source.Stream(t.Context(), whole(kept, taken), batch.StreamOptions{Group: &member, DiscoveryInterval: 100 * time.Millisecond})
	require.NoError(t, err)
	defer stream.Close()
	readNext(t, stream)

	other, err := group.Join(t.Context(), source.Pool(), offsetrange.Topics(taken), plain)
	require.NoError(t, err)
	defer other.Close()
	got := readNext(t, stream)
	testrows.RequireSet(t, late, got)

	absence.Remove()
	f.RecreateTopic(taken, 1)
	_, err = stream.NextWithin(t.Context(), patience)
	assert.Equal(t, gapIn(taken, 10, offsetrange.Latest, offsetrange.TopicReplaced), lossIn(t, err))
}
