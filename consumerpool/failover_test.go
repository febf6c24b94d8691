package consumerpool_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestFrozenLeaderIsLeftForItsSuccessorWithoutATimeout(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.NumBrokers(2))
	topic := f.Topic(1)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, 1))
	written := f.Fill(topic, 0, 100, 10)
	proxy, config := f.Proxy()
	config.RequestTimeout, config.DialTimeout = time.Hour, time.Hour
	config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == f.Addrs()[1] {
			return proxy.Dial(ctx, network, addr)
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	pool := openPool(t, config, oneBatchAtATime)
	rd := begin(t, pool, span(topic, 0, 0, 100))

	// The look-up has been sent to the old leader by the time that it is replaced.
	proxy.SetSilent(true)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	sent := proxy.Stats().Sent
	var lookingUp sync.WaitGroup
	defer lookingUp.Wait()
	lookingUp.Go(func() {
		logs, err := clientOf(pool).Logs(ctx, []offsetrange.TopicPartition{rd.Range().TopicPartition})
		assert.NoError(t, err)
		assert.EqualValues(t, 100, logs[rd.Range().TopicPartition].End)
	})
	require.Eventually(t, func() bool { return proxy.Stats().Sent > sent }, patience, tick)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, 0))

	requireRest(t, rd, written[1:])
	assert.Positive(t, clientOf(pool).Stats().Fetches[f.Addrs()[1]].Failures)
}

func TestMetadataThatLagsNeverBringsAFormerLeaderBack(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.NumBrokers(2))
	topic := f.Topic(1)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, 0))
	stale, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), f.NewClient())
	require.NoError(t, err)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, 1))
	f.AddPartitions(topic, 2)
	written := f.Fill(topic, 0, 10, 10)
	pool := openPool(t, f.Config(), consumerpool.Config{})
	current, err := clientOf(pool).Metadata(t.Context(), []string{topic})
	require.NoError(t, err)

	f.Cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		response := *stale
		response.Version = request.GetVersion()
		return &response, nil, true
	})

	again, err := clientOf(pool).Metadata(t.Context(), []string{topic})
	require.NoError(t, err)
	assert.Equal(t, current, again)
	requireRead(t, pool, span(topic, 0, 0, offsetrange.Latest), written)
}

func TestLogThatOnlyBrieflySeemsShorterIsNotLoss(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(1)
	written := f.Fill(topic, 0, 20, 10)
	// One look-up, of the start and both ends, finds an empty log.
	lies := 3
	f.Cluster.ControlKey(int16(kmsg.ListOffsets), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if lies--; lies > 0 {
			f.Cluster.KeepControl()
		} else {
			f.Cluster.DropControl()
		}
		return &kmsg.ListOffsetsResponse{Version: request.GetVersion(), Topics: []kmsg.ListOffsetsResponseTopic{
			{Topic: topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 0}}},
		}}, nil, true
	})
	resumed := span(topic, 0, 10, offsetrange.Latest)
	resumed.TopicID = f.TopicID(topic)

	requireRead(t, openPool(t, f.Config(), consumerpool.Config{}), resumed, written[10:])
}

func TestLookUpThatFailsDuringAReadIsRetriedUntilThePollTimeout(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(1)
	written := f.Fill(topic, 0, 10, 10)
	config, whole := f.Config(), planned(span(topic, 0, 0, 10), f.TopicID(topic))
	config.RetryTimeout = time.Nanosecond
	f.Cluster.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: 1},
		kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.OffsetNotAvailable, Count: -1},
	)
	requireRead(t, openPool(t, config, consumerpool.Config{}), whole, written)

	f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: -1})
	rd := open(t, openPool(t, config, consumerpool.Config{}), whole, reader.Options{PollTimeout: 300 * time.Millisecond})
	require.False(t, rd.Next())
	assert.ErrorAs(t, rd.Err(), new(*consumerpool.TimeoutError))
	assert.Equal(t, cluster.OffsetNotAvailable, cluster.CodeOf(rd.Err()))
}
