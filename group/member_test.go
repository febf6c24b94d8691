package group_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestOnlyWhatMustMoveIsRevoked(t *testing.T) {
	c := newClub(t, 6)
	first := c.join(group.Config{})
	c.share(6, first)
	second := c.join(group.Config{})
	c.share(6, first, second)
	assert.Equal(t, second.Owned, first.revoked)
	assert.Equal(t, []bool{true, false}, []bool{first.Stats().Leader, second.Stats().Leader})

	third := c.join(group.Config{})
	c.share(6, first, second, third)
	assert.Len(t, first.revoked, 4)
	assert.Len(t, second.revoked, 1)

	// The session of 45 s is longer than our patience, so this takes a LeaveGroup.
	first.Close()
	first.Close()
	c.share(6, second, third)
	assert.ElementsMatch(t, first.assigned, first.revoked)
	assert.Empty(t, third.revoked)
	assert.Empty(t, append(first.lost, second.lost...))
	_, err := first.Poll(t.Context())
	assert.ErrorIs(t, err, group.ErrClosed)

	stats := second.Stats()
	assert.Equal(t, []int64{4, 1, 0, 3}, []int64{stats.Assigned, stats.Revoked, stats.Lost, int64(stats.Owned)})
}

func TestBusyMemberKeepsItsPartitionsAndHoldsNobodyUp(t *testing.T) {
	c := newClub(t, 2)
	var busy *member
	busy = c.join(group.Config{OnRevoked: func(ctx context.Context, revoked partitions) {
		assert.NoError(t, busy.Commit(ctx, at(revoked[0], 9)))
	}})
	c.share(2, busy)

	newcomer := c.join(group.Config{})
	c.awaitHeartbeats(newcomer, 3)
	c.await(func() bool { return true }, newcomer)
	assert.Equal(t, group.Assignment{}, newcomer.Assignment)
	<-busy.Due()
	for _, tp := range busy.Owned {
		require.NoError(t, busy.Commit(t.Context(), at(tp, 5)))
	}

	c.share(2, busy, newcomer)
	moved := newcomer.Owned[0]
	committed, err := newcomer.Committed(t.Context(), newcomer.Owned)
	require.NoError(t, err)
	assert.Equal(t, at(moved, 9), committed)
	var lost *group.LostError
	require.ErrorAs(t, busy.Commit(t.Context(), at(moved, 10)), &lost)
	assert.Equal(t, partitions{moved}, lost.Partitions)
}

func TestMemberThatStopsPollingGivesUp(t *testing.T) {
	c := newClub(t, 2)
	stuck := c.join(group.Config{MaxPollInterval: time.Second})
	c.share(2, stuck)
	other := c.join(group.Config{})
	c.share(2, other)

	var lost *group.LostError
	require.ErrorAs(t, stuck.Commit(t.Context(), at(c.partition(0), 1)), &lost)
	assert.ErrorContains(t, lost, "did not poll")
	assert.Empty(t, stuck.Stats().MemberID)
	c.share(2, stuck, other)
	assert.Equal(t, other.assigned, stuck.lost[:2])
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	c := newClub(t, 4)
	one, two := c.join(group.Config{InstanceID: "one"}), c.join(group.Config{InstanceID: "two"})
	c.share(4, one, two)
	generation := one.Stats().Generation
	for name, old := range map[string]**member{"one": &one, "two": &two} {
		owned := (*old).Owned
		(*old).Close()
		*old = c.join(group.Config{InstanceID: name})
		c.share(4, one, two)
		assert.Equal(t, owned, (*old).Owned)
		if testbroker.IsReal() { // kfake rebalances whenever the subscription's bytes have changed
			assert.Equal(t, generation, (*old).Stats().Generation)
		}
	}
}

func TestSecondUseOfAnInstanceIDFencesTheFirst(t *testing.T) {
	c := newClub(t, 1)
	first := c.join(group.Config{InstanceID: "twin"})
	c.share(1, first)
	c.join(group.Config{InstanceID: "twin"})
	c.await(func() bool { return first.Stats().Lost > 0 })
	_, err := first.Poll(t.Context())
	assert.ErrorIs(t, err, cluster.FencedInstanceID)
	assert.Equal(t, first.assigned, first.lost)
}

func TestNewPartitionsAreShared(t *testing.T) {
	c := newClub(t, 2)
	leader, follower := c.join(group.Config{DiscoveryInterval: quick}), c.join(group.Config{DiscoveryInterval: time.Hour})
	c.share(2, leader, follower)
	c.AddPartitions(c.topic, 6)
	c.share(6, leader, follower)
	assert.Empty(t, follower.revoked)
}

func TestCommitsCarryEpochAndTopicID(t *testing.T) {
	c := newClub(t, 2)
	m := c.join(group.Config{})
	c.share(2, m)
	want := offsetrange.Positions{c.partition(1): {Offset: 0, Epoch: offsetrange.EpochOf(0), TopicID: c.TopicID(c.topic)}}
	require.NoError(t, m.Commit(t.Context(), want))

	got, err := m.Committed(t.Context(), m.Owned)
	require.NoError(t, err)
	assert.Equal(t, want, got, "offset 0 is not the same as none")
	lag, err := c.Admin().FetchOffsets(t.Context(), c.id)
	require.NoError(t, err)
	assert.Contains(t, lag[c.topic][1].Metadata, `"karrow":1`)
	assert.ErrorIs(t, m.Commit(t.Context(), at(c.partition(0), offsetrange.Latest)), offsetrange.ErrInvalid)
}

func TestWarmUpIsPromotedOnlyOnceCaughtUp(t *testing.T) {
	for _, instance := range []string{"", "static"} {
		t.Run(instance, func(t *testing.T) {
			c := newClub(t, 2)
			warmUps := group.WarmUps{Enabled: true, AcceptableLag: 10}
			old := c.join(group.Config{WarmUps: warmUps})
			c.share(2, old)
			warming := c.join(group.Config{InstanceID: instance, WarmUps: warmUps})
			c.await(func() bool { return len(warming.WarmUps) == 1 }, old, warming)
			tp := warming.WarmUps[0]

			warming.Report(tp, 89, 100)
			generation := warming.Stats().Generation
			c.join(group.Config{}).Close() // causes rounds that see the report
			c.await(func() bool { return warming.Stats().Generation > generation && len(warming.WarmUps) == 1 }, old, warming)
			assert.Equal(t, map[offsetrange.TopicPartition]int64{tp: 11}, warming.Stats().WarmUpLag)
			assert.Empty(t, old.revoked)

			warming.Report(tp, 90, 100)
			c.share(2, old, warming)
			assert.Equal(t, partitions{tp}, warming.Owned)
			assert.EqualValues(t, 1, warming.Stats().Promotions)
		})
	}
}

// Only Apache Kafka keeps a static member that misses a round.
func TestAbsentStaticMemberIsNeitherPromotedNorForgotten(t *testing.T) {
	c := clubOn(t, testbroker.Real(t), 3)
	config := group.Config{MaxPollInterval: 2 * time.Second, WarmUps: group.WarmUps{Enabled: true}}
	old := c.join(config)
	c.share(3, old)
	config.InstanceID = "absent"
	absent := c.join(config)
	c.await(func() bool { return len(absent.WarmUps) == 1 }, old, absent)
	tp := absent.WarmUps[0]
	absent.Close()

	generation := old.Stats().Generation
	c.NewClient(kgo.ConsumerGroup(c.id), kgo.ConsumeTopics(c.topic), kgo.RebalanceTimeout(config.MaxPollInterval), kgo.HeartbeatInterval(100*time.Millisecond))
	c.await(func() bool { return old.Stats().Generation > generation && len(old.Owned) < 3 }, old)
	assert.Len(t, old.Owned, 2, "only the other client's share has gone")
	assert.Contains(t, old.Owned, tp)

	back := c.join(config)
	c.await(func() bool {
		for _, tp := range back.WarmUps {
			back.Report(tp, 0, 0)
		}
		return len(back.Owned) == 1
	}, old, back)
}

func TestMemberWithoutWarmUpsIsNotWaitedFor(t *testing.T) {
	c := newClub(t, 2)
	leader := c.join(group.Config{WarmUps: group.WarmUps{Enabled: true}})
	c.share(2, leader)
	plain := c.join(group.Config{})
	c.share(2, leader, plain)
	assert.Zero(t, plain.Stats().WarmUpsStarted)
}

func TestProbesGoOnWhileAWarmUpIsSilent(t *testing.T) {
	c := newClub(t, 2)
	config := group.Config{WarmUps: group.WarmUps{Enabled: true, ProbeInterval: quick}}
	old := c.join(config)
	c.share(2, old)
	warming := c.join(config)
	c.await(func() bool { return warming.Stats().Rebalances > 3 }, old, warming)
	assert.Empty(t, old.revoked)
	assert.EqualValues(t, 1, warming.Stats().WarmUpsStarted)
}

func TestHeartbeatIsLabelledAndLogsItsLife(t *testing.T) {
	c := newClub(t, 1)
	m := c.join(group.Config{})
	c.awaitHeartbeats(m, 1)
	goroutines := func() string {
		var dump strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&dump, 1))
		return dump.String()
	}
	label := `"karrow.group":"` + c.id + `", "karrow.task":"heartbeat"`
	assert.Contains(t, goroutines(), label)
	assert.WithinDuration(t, time.Now(), m.Stats().LastHeartbeat, patience)

	m.Close()
	life := m.log.messages("heartbeat ")
	assert.Equal(t, []string{"started", "enabled"}, life[:2])
	assert.Equal(t, []string{"disabled", "closed"}, life[len(life)-2:])
}

func TestMistakenSettingsAreRefused(t *testing.T) {
	c := newClub(t, 1)
	for cause, config := range map[string]group.Config{
		"must be below the session timeout": {HeartbeatInterval: time.Minute},
		"must not be negative":              {MaxPollInterval: -1},
		"group instance ID":                 {InstanceID: "a b"},
		"group.min.session.timeout.ms":      {SessionTimeout: 50 * time.Millisecond},
	} {
		_, err := c.tryJoin(c.Config(), config)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
}
