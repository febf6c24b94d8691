package interop_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

const mixedPartitions = 6

// peerCommands makes the commands of members of other makes.
var peerCommands = map[string]func(t *testing.T, args ...string) *exec.Cmd{
	"Java": func(t *testing.T, args ...string) *exec.Cmd {
		classpath, err := realkafka.Classpath(t.Context())
		require.NoError(t, err)
		return exec.CommandContext(t.Context(), "java", append([]string{
			"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath, "testdata/GroupPeer.java",
		}, args...)...)
	},
	"librdkafka": func(t *testing.T, args ...string) *exec.Cmd {
		return pyenv.Command(t, append([]string{"testdata/group_peer.py"}, args...)...)
	},
}

// withEachPeer runs a scenario in a new group, and then demands that each record was consumed once.
func withEachPeer(t *testing.T, protocol group.Protocol, scenario func(t *testing.T, g *mixedGroup, joinOrLeave func())) {
	t.Parallel()
	for name, command := range peerCommands {
		t.Run(name, func(t *testing.T) {
			b := testbroker.Real(t)
			t.Parallel()
			g := &mixedGroup{t: t, broker: b, id: testbroker.Name(), topic: b.Topic(mixedPartitions), seen: map[int32][]int64{}}
			scenario(t, g, g.startPeer(command(t, strings.Join(b.Addrs(), ","), g.id, g.topic, protocol.String())))

			g.mu.Lock()
			defer g.mu.Unlock()
			for partition, offsets := range g.seen {
				slices.Sort(offsets)
				for i, offset := range offsets {
					require.EqualValues(t, i, offset, "partition %d has a hole or a repeat", partition)
				}
			}
		})
	}
}

func TestClassicGroupWithOtherClients(t *testing.T) {
	withEachPeer(t, group.Classic, shareClassicGroup)
}

func TestConsumerGroupWithOtherClients(t *testing.T) {
	testbroker.NeedKafka4(t)
	withEachPeer(t, group.Consumer, func(t *testing.T, g *mixedGroup, joinOrLeave func()) {
		classic := g.startMember(group.Config{InstanceID: "a"})
		g.share(false, classic)
		joinOrLeave() // which migrates the group
		g.share(true, classic)
		modern := g.startMember(group.Config{Protocol: group.Consumer})
		g.share(true, classic, modern)
		joinOrLeave()
		g.share(false, classic, modern)
		assert.Zero(t, modern.stats().Lost)
		modern.stop() // which takes it back
		g.share(false, classic)
		assert.Zero(t, classic.stats().Lost)
	})
}

func shareClassicGroup(t *testing.T, g *mixedGroup, joinOrLeave func()) {
	warming := group.Config{WarmUps: group.WarmUps{Enabled: true}}
	// The peer is first, and so leads. It knows nothing of warm-ups, so moves are cold.
	joinOrLeave()
	g.share(true)
	first := g.startMember(warming)
	g.share(true, first)
	second := g.startMember(warming)
	g.share(true, first, second)
	for _, m := range []*mixedMember{first, second} {
		assert.False(t, m.stats().Leader)
		assert.Zero(t, m.stats().WarmUpsStarted)
	}

	second.stop()
	g.share(true, first)
	joinOrLeave()
	g.share(false, first)

	// Now karrow leads. It does not wait for the peer to warm up, but does for its own kind.
	joinOrLeave()
	g.share(true, first)
	third := g.startMember(warming)
	g.share(true, first, third)
	assert.True(t, first.stats().Leader)
	assert.EqualValues(t, 2, third.stats().Promotions)
	assert.Zero(t, first.stats().Lost+first.stats().RefinementsRefused)
}

type mixedGroup struct {
	t         *testing.T
	broker    *testbroker.Broker
	id, topic string
	peerOwns  atomic.Int64
	produced  int

	mu       sync.Mutex
	seen     map[int32][]int64
	consumed int
}

func (g *mixedGroup) note(partition int32, offsets ...int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seen[partition] = append(g.seen[partition], offsets...)
	g.consumed += len(offsets)
}

// share produces until the members have even shares, and waits until all of it has been consumed.
func (g *mixedGroup) share(withPeer bool, members ...*mixedMember) {
	g.t.Helper()
	each, peers := mixedPartitions/max(len(members), 1), 0
	if withPeer {
		each = mixedPartitions / (len(members) + 1)
		peers = each
	}
	for deadline, even := time.Now().Add(time.Minute), false; !even; time.Sleep(50 * time.Millisecond) {
		require.True(g.t, time.Now().Before(deadline), "no balance: the peer owns %d", g.peerOwns.Load())
		even = g.peerOwns.Load() == int64(peers) && !slices.ContainsFunc(members, func(m *mixedMember) bool { return m.stats().Owned != each })
		for partition := range int32(mixedPartitions) {
			g.produced += len(g.broker.Fill(g.topic, partition, 3, 3))
		}
	}
	require.Eventually(g.t, func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.consumed >= g.produced
	}, time.Minute, 10*time.Millisecond)
}

func (g *mixedGroup) startPeer(cmd *exec.Cmd) (joinOrLeave func()) {
	orders, err := cmd.StdinPipe()
	require.NoError(g.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(g.t, err)
	cmd.Stderr = g.t.Output()
	require.NoError(g.t, cmd.Start())
	var listening sync.WaitGroup
	listening.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var event string
			var number, offset int64
			_, _ = fmt.Sscan(lines.Text(), &event, &number, &offset) // only a record has an offset
			switch event {
			case "assigned":
				g.peerOwns.Add(number)
			case "revoked":
				g.peerOwns.Add(-number)
			case "record":
				g.note(int32(number), offset)
			}
		}
	})
	g.t.Cleanup(func() {
		listening.Wait()
		_ = cmd.Wait() // the end of the test has killed it
	})
	return func() {
		_, err := fmt.Fprintln(orders)
		require.NoError(g.t, err)
	}
}

// mixedMember is a stream whose state counts each partition's records.
type mixedMember struct {
	source *batch.Source
	counts map[offsetrange.TopicPartition]int64
	stop   func()
}

func (m *mixedMember) stats() group.Stats { return m.source.Stats().Groups[0] }

func (*mixedMember) Open(context.Context, offsetrange.TopicPartition) (offsetrange.Position, error) {
	return offsetrange.Position{}, nil
}

func (m *mixedMember) Restore(_ context.Context, tp offsetrange.TopicPartition, record arrow.Record) error {
	m.counts[tp] += record.NumRows()
	return nil
}

func (m *mixedMember) Drop(tp offsetrange.TopicPartition) { delete(m.counts, tp) }

func (g *mixedGroup) startMember(config group.Config) *mixedMember {
	config.ID, config.HeartbeatInterval = g.id, 100*time.Millisecond
	source, err := batch.Open(g.broker.Config())
	require.NoError(g.t, err)
	g.t.Cleanup(source.Close)
	m := &mixedMember{source: source, counts: map[offsetrange.TopicPartition]int64{}}
	stream, err := source.Stream(g.t.Context(), batch.Query{Topics: offsetrange.Topics(g.topic)}, batch.StreamOptions{Group: &config, State: m})
	require.NoError(g.t, err)

	ctx, cancel := context.WithCancel(g.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		defer stream.Close()
		assert.ErrorIs(g.t, g.serve(ctx, m, stream), context.Canceled)
	})
	m.stop = func() { cancel(); serving.Wait() }
	g.t.Cleanup(m.stop)
	return m
}

func (g *mixedGroup) serve(ctx context.Context, m *mixedMember, stream *batch.Stream) error {
	for mb, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		rows, err := testrows.Drain(mb)
		if err != nil {
			return err
		}
		for tp, records := range rows {
			assert.Equal(g.t, records[0].Offset, m.counts[tp], "the state of %v", tp)
			m.counts[tp] += int64(len(records))
			g.note(tp.Partition, testrows.Offsets(records)...)
		}
		if err := mb.Commit(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}
