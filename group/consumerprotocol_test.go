package group_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

var modern = group.Config{Protocol: group.Consumer}

func modernClub(t *testing.T, count int32) club {
	t.Helper()
	testbroker.NeedKafka4(t)
	return newClub(t, count)
}

func TestConsumerProtocolHandsOverOnlyWhatWasLetGo(t *testing.T) {
	c := modernClub(t, 6)
	var first *member
	config := modern
	config.OnRevoked = func(ctx context.Context, revoked partitions) { assert.NoError(t, first.Commit(ctx, at(revoked[0], 7))) }
	first = c.join(config)
	c.share(6, first)

	second := c.join(modern)
	c.awaitHeartbeats(second, 10)
	c.await(func() bool { return true }, second)
	assert.Empty(t, second.Owned, "the first has not polled")
	assert.False(t, second.Settled)

	c.share(6, first, second)
	assert.Equal(t, first.revoked, second.Owned)
	committed, err := second.Committed(t.Context(), second.Owned[:1])
	require.NoError(t, err)
	assert.EqualValues(t, 7, committed[second.Owned[0]].Offset)
	assert.ErrorAs(t, first.Commit(t.Context(), at(second.Owned[0], 8)), new(*group.LostError))

	first.Close()
	c.share(6, second)
	assert.Zero(t, first.Stats().Lost+second.Stats().Lost)
}

func TestConsumerProtocolKeepsAStaticMembersPartitions(t *testing.T) {
	c := modernClub(t, 4)
	static := group.Config{Protocol: group.Consumer, InstanceID: "a"}
	before, other := c.join(static), c.join(modern)
	c.share(4, before, other)
	revoked := len(other.revoked)

	connection := c.Config()
	connection.RetryTimeout = 300 * time.Millisecond
	_, err := c.tryJoin(connection, static)
	require.ErrorIs(t, err, cluster.UnreleasedInstanceID)

	before.Close()
	c.awaitHeartbeats(other, 5)
	after := c.join(static)
	c.share(4, after, other)
	assert.Equal(t, before.Owned, after.Owned)
	assert.Len(t, other.revoked, revoked)
}

func TestConsumerProtocolFollowsAPattern(t *testing.T) {
	c := modernClub(t, 1)
	pool, err := consumerpool.Open(c.Config(), consumerpool.Config{})
	require.NoError(t, err)
	defer pool.Close()
	joined, err := group.Join(t.Context(), pool, offsetrange.Pattern(c.topic+"-.*"),
		group.Config{ID: c.id, Protocol: group.Consumer, HeartbeatInterval: quick, DiscoveryInterval: quick})
	require.NoError(t, err)
	defer joined.Close()
	m := &member{Member: joined}
	c.share(0, m)

	c.CreateTopic(c.topic+"-a", 2)
	c.share(2, m)
	c.CreateTopic(c.topic+"-b", 1)
	c.AddPartitions(c.topic+"-a", 3)
	c.share(4, m)
	c.DeleteTopic(c.topic + "-a")
	c.share(1, m)
}

func TestConsumerProtocolGivesUpForAnApplicationThatStopsPolling(t *testing.T) {
	c := modernClub(t, 2)
	slow := c.join(group.Config{Protocol: group.Consumer, MaxPollInterval: time.Second})
	c.share(2, slow)
	other := c.join(modern)
	c.share(2, other)
	assert.ErrorAs(t, slow.Commit(t.Context(), at(c.partition(0), 1)), new(*group.LostError))

	c.share(2, slow, other)
	assert.Len(t, slow.lost, 2)
}

func TestConsumerProtocolAnswersToRefusals(t *testing.T) {
	for code, lost := range map[cluster.ErrorCode]int{
		cluster.FencedMemberEpoch: 1, cluster.UnknownMemberID: 1,
		cluster.CoordinatorLoadInProgress: 0, cluster.NotCoordinator: 0, cluster.UnknownServerError: 0,
	} {
		t.Run(code.Error()[:15], func(t *testing.T) {
			c, fake := fakeClub(t, 1)
			m := c.join(modern)
			c.share(1, m)
			fake.ControlKey(int16(kmsg.ConsumerGroupHeartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) {
				return &kmsg.ConsumerGroupHeartbeatResponse{Version: request.GetVersion(), ErrorCode: int16(code)}, nil, true
			})
			c.await(func() bool { return m.Stats().HeartbeatFailures > 0 })
			c.awaitHeartbeats(m, 2)
			c.await(func() bool { return len(m.Owned) == 1 && m.Stats().Owned == 1 }, m)
			assert.Len(t, m.lost, lost)

			refuse(fake, kmsg.OffsetCommit, cluster.StaleMemberEpoch, 1)
			assert.NoError(t, m.Commit(t.Context(), at(c.partition(0), 1)))
		})
	}
}

func TestConsumerProtocolIsRefusedWhereItCannotWork(t *testing.T) {
	c := clubOn(t, testbroker.Fake(t, kfake.MaxVersions(kversion.V3_5_0())).Broker, 1)
	_, err := c.tryJoin(c.Config(), modern)
	assert.ErrorIs(t, err, cluster.UnsupportedVersion)
	assert.ErrorContains(t, err, "group.protocol=consumer")

	for want, config := range map[string]group.Config{
		"warm-ups need group.protocol=classic": {ID: "g", Protocol: group.Consumer, WarmUps: group.WarmUps{Enabled: true}},
		"needs group.protocol=consumer":        {ID: "g", RemoteAssignor: "range"},
	} {
		assert.ErrorIs(t, config.Validate(), offsetrange.ErrInvalid)
		assert.ErrorContains(t, config.Validate(), want)
	}
	_, _, err = group.FromProperties(properties.List{{Key: "group.protocol", Value: "streams"}})
	assert.ErrorContains(t, err, "classic or consumer")
}

func TestRemoteAssignorComesFromTheProperties(t *testing.T) {
	c := modernClub(t, 1)
	config, others, err := group.FromProperties(properties.List{{Key: "group.protocol", Value: "CONSUMER"}, {Key: "group.remote.assignor", Value: "range"}})
	require.NoError(t, err)
	assert.Empty(t, others)
	c.share(1, c.join(config))

	config.RemoteAssignor = "unheard-of"
	_, err = c.tryJoin(c.Config(), config)
	assert.ErrorIs(t, err, cluster.UnsupportedAssignor)
}

// kfake does not migrate groups.
func TestGroupMigratesToTheConsumerProtocolAndBack(t *testing.T) {
	testbroker.NeedKafka4(t)
	c := clubOn(t, testbroker.Real(t), 12)
	requireType := func(isConsumer bool) {
		described, err := c.Admin().DescribeConsumerGroups(t.Context(), c.id)
		require.NoError(t, err)
		require.Equal(t, isConsumer, described[c.id].Err == nil, described[c.id].Err)
	}
	static := c.join(group.Config{InstanceID: "a", HeartbeatInterval: 500 * time.Millisecond})
	warming := c.join(group.Config{WarmUps: group.WarmUps{Enabled: true}})
	shareAndCommit := func(members ...*member) {
		c.share(12, members...)
		for _, m := range members {
			require.NoError(t, m.Commit(t.Context(), at(m.Owned[0], 1)))
		}
	}
	shareAndCommit(static, warming)

	for range 2 {
		first, second := c.join(modern), c.join(modern)
		c.join(modern).Close() // so that the static member's generation jumps
		shareAndCommit(static, warming, first, second)
		requireType(true)
		first.Close()
		shareAndCommit(static, warming, second)
		second.Close()
		shareAndCommit(static, warming)
		requireType(false)
		assert.Zero(t, first.Stats().Lost+second.Stats().Lost)
	}
	assert.Empty(t, static.lost)
	assert.Empty(t, warming.lost)
}
