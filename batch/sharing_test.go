package batch_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// oneBroker is the real cluster if there is one.
func oneBroker(t *testing.T) *testbroker.Broker {
	if testbroker.IsReal() {
		return testbroker.Real(t)
	}
	return testbroker.Fake(t).Broker
}

func requireFewConnections(t *testing.T, source *batch.Source) {
	t.Helper()
	stats := source.Stats().Cluster
	t.Logf("%d connections were opened", stats.Connections.Opened)
	require.LessOrEqual(t, stats.Connections.Opened, int64(16*max(len(stats.Fetches), 1)))
}

func TestManyReadsAtOnceShareAFewConnections(t *testing.T) {
	b := oneBroker(t)
	topic, written := fill(b, 20, 20, 20)
	source := openSource(t, b.Config())
	var reads sync.WaitGroup
	for i := range 200 {
		reads.Go(func() {
			query := whole(topic)
			if i%2 == 0 { // which also fetches to plan
				query.From = at(testbatch.BaseTimestamp)
			}
			rows, err := source.Read(t.Context(), query)
			if assert.NoError(t, err) {
				got, err := testrows.Drain(rows)
				assert.NoError(t, err)
				assert.Equal(t, written, got)
			}
		})
	}
	reads.Wait()
	requireFewConnections(t, source)
}

// interrupting calls a function after each request that it has sent.
type interrupting struct {
	net.Conn
	sent func()
}

func (c interrupting) Write(request []byte) (int, error) {
	defer c.sent()
	return c.Conn.Write(request)
}

func TestCancellingAReadCostsNoConnection(t *testing.T) {
	b := oneBroker(t)
	topic, written := fill(b, 20)
	var sent atomic.Pointer[func()]
	sent.Store(new(func() {}))
	config := b.Config()
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return interrupting{conn, func() { (*sent.Load())() }}, err
	}
	source := openSource(t, config)
	query := whole(topic)
	query.From = at(testbatch.BaseTimestamp)
	for round := range int32(60) {
		ctx, cancel := context.WithCancel(t.Context())
		var requests atomic.Int32
		sent.Store(new(func() {
			if requests.Add(1) > round%8 {
				cancel()
			}
		}))
		if rows, err := source.Read(ctx, query); err == nil {
			rows.Close()
		}
		cancel()
	}
	requireRead(t, source, query, written)
	requireFewConnections(t, source)
	assert.Zero(t, source.Stats().Cluster.Connections.Closed)
}

// A bubble fails if any goroutine is left in it.
func TestClosingTheSourceEndsWhatWasLeftOpen(t *testing.T) {
	if testbroker.IsReal() {
		t.Skip("needs a bubble")
	}
	testbroker.InFakeTime(t, func(t *testing.T, b *testbroker.Broker) {
		topic, _ := fill(b, 100, 100)
		source := openSource(t, b.Config())
		query := whole(topic)
		query.BatchRows, query.Convert.Value = 5, converter.String()
		rows, err := source.Read(context.WithoutCancel(t.Context()), query)
		require.NoError(t, err)
		require.True(t, rows.Next())
		stream, err := source.Stream(t.Context(), query, batch.StreamOptions{Group: &group.Config{ID: "g", DiscoveryInterval: time.Hour}})
		require.NoError(t, err)
		_, err = stream.Next(context.WithoutCancel(t.Context()))
		require.NoError(t, err)
		synctest.Wait()

		source.Close()
		assert.Zero(t, source.Stats().Pool.Loaned)
		valuesOf(rows)
		assert.ErrorIs(t, rows.Err(), cluster.ErrClosed)
	})
}

func TestAPanicWhileConnectingReachesTheCaller(t *testing.T) {
	dial := func(context.Context, string, string) (net.Conn, error) { panic("in the dialer") }
	_, err := openSource(t, cluster.Config{Brokers: []string{"localhost"}, Dial: dial}).Topics(t.Context())
	assert.ErrorContains(t, err, "panic: in the dialer")
}

func TestAGroupRebalancesWhileReadsHoldEveryConnection(t *testing.T) {
	f := testbroker.Fake(t)
	topic, _ := fill(f.Broker, 1)
	source := openSource(t, f.Config())
	var held atomic.Int32
	f.Cluster.ControlKey(int16(kmsg.ListOffsets), func(kmsg.Request) (kmsg.Response, error, bool) {
		held.Add(1)
		f.Cluster.SleepControl(func() { <-t.Context().Done() })
		return nil, nil, false
	})
	var reads sync.WaitGroup
	t.Cleanup(reads.Wait)
	for range 40 {
		reads.Go(func() { _, _ = source.Plan(t.Context(), whole(topic)) }) // It ends with the test.
	}
	require.Eventually(t, func() bool { return held.Load() >= 10 }, patience, time.Millisecond)

	var members sync.WaitGroup
	for range 20 { // Each holds a connection while it waits for the others.
		members.Go(func() {
			config := group.Config{ID: "g", HeartbeatInterval: 20 * time.Millisecond}
			member, err := group.Join(within(t, 10*time.Second), source.Pool(), offsetrange.Topics(topic), config)
			if assert.NoError(t, err) {
				t.Cleanup(member.Close)
			}
		})
	}
	members.Wait()
}
