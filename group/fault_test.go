package group_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// refuse answers the next requests of one kind with a code, and tells how many are left.
func refuse(fake *kfake.Cluster, key kmsg.Key, code cluster.ErrorCode, times int32) (left *atomic.Int32) {
	left = new(atomic.Int32)
	left.Store(times)
	fake.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if left.Add(-1) > 0 {
			fake.KeepControl()
		} else {
			fake.DropControl()
		}
		response := request.ResponseKind()
		switch r := response.(type) {
		case *kmsg.HeartbeatResponse:
			r.ErrorCode = int16(code)
		case *kmsg.FindCoordinatorResponse:
			r.ErrorCode = int16(code)
		case *kmsg.JoinGroupResponse:
			r.ErrorCode = int16(code)
		case *kmsg.SyncGroupResponse:
			r.ErrorCode = int16(code)
		case *kmsg.OffsetFetchResponse:
			if r.ErrorCode = int16(code); code == cluster.UnknownTopicOrPartition {
				r.ErrorCode, r.Topics = 0, []kmsg.OffsetFetchResponseTopic{{
					Topic:      request.(*kmsg.OffsetFetchRequest).Topics[0].Topic,
					Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: -1, ErrorCode: int16(code)}},
				}}
			}
		case *kmsg.OffsetCommitResponse:
			r.Topics = []kmsg.OffsetCommitResponseTopic{{
				Topic:      request.(*kmsg.OffsetCommitRequest).Topics[0].Topic,
				Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: int16(code)}},
			}}
		}
		return response, nil, true
	})
	return left
}

var passingFaults = []cluster.ErrorCode{cluster.CoordinatorLoadInProgress, cluster.CoordinatorNotAvailable, cluster.NotCoordinator}

func TestPassingFaultsCostNoPartitionAndNoOffset(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.OffsetCommit, kmsg.OffsetFetch} {
		for _, code := range passingFaults {
			t.Run(key.Name()+" "+code.Error()[:15], func(t *testing.T) {
				c, fake := fakeClub(t, 1)
				left := refuse(fake, key, code, 1)
				m := c.join(group.Config{})
				c.share(1, m)
				require.NoError(t, m.Commit(t.Context(), at(c.partition(0), 7)))
				committed, err := m.Committed(t.Context(), m.Owned)
				require.NoError(t, err)
				assert.Equal(t, at(c.partition(0), 7), committed)
				c.awaitHeartbeats(m, 3)
				assert.Zero(t, left.Load())
				assert.Zero(t, m.Stats().Lost)
			})
		}
	}
}

func TestUnknownPartitionIsNotTakenForNoOffset(t *testing.T) {
	c, fake := fakeClub(t, 1)
	connection := c.Config()
	connection.RetryTimeout = time.Second
	m, err := c.tryJoin(connection, group.Config{})
	require.NoError(t, err)
	refuse(fake, kmsg.OffsetFetch, cluster.UnknownTopicOrPartition, 100)
	_, err = m.Committed(t.Context(), partitions{c.partition(0)})
	assert.ErrorIs(t, err, cluster.UnknownTopicOrPartition)
}

func TestExpelledMemberLosesItsPartitionsAndRejoins(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Heartbeat, kmsg.OffsetCommit} {
		for _, code := range []cluster.ErrorCode{cluster.IllegalGeneration, cluster.UnknownMemberID} {
			t.Run(key.Name()+" "+code.Error()[:10], func(t *testing.T) {
				c, fake := fakeClub(t, 1)
				// The coordinator has not really forgotten the member, so it waits for a session.
				m := c.join(group.Config{SessionTimeout: time.Second})
				c.share(1, m)
				id := m.Stats().MemberID
				if refuse(fake, key, code, 1); key == kmsg.Heartbeat {
					c.await(func() bool { return m.Stats().Lost > 0 })
				}
				err := m.Commit(t.Context(), at(c.partition(0), 1))
				assert.ErrorAs(t, err, new(*group.LostError))
				assert.ErrorIs(t, err, code)

				c.await(func() bool { return len(m.assigned) == 2 }, m)
				assert.Len(t, m.lost, 1)
				assert.Equal(t, code == cluster.IllegalGeneration, m.Stats().MemberID == id)
			})
		}
	}
}

func TestRefusedAccessIsFinal(t *testing.T) {
	c, fake := fakeClub(t, 1)
	refuse(fake, kmsg.JoinGroup, cluster.GroupAuthorizationFailed, 1)
	_, err := c.tryJoin(c.Config(), group.Config{})
	assert.ErrorIs(t, err, cluster.ErrAccessDenied)

	m := c.join(group.Config{})
	c.share(1, m)
	refuse(fake, kmsg.Heartbeat, cluster.GroupAuthorizationFailed, 1)
	c.await(func() bool { return m.Stats().HeartbeatFailures > 0 })
	<-m.Due()
	_, err = m.Poll(t.Context())
	assert.ErrorIs(t, err, cluster.ErrAccessDenied)
}

func TestHeartbeatsKeepABusyMemberBeyondItsSession(t *testing.T) {
	const session = time.Second
	c, _ := fakeClub(t, 1)
	m := c.join(group.Config{SessionTimeout: session})
	c.share(1, m)
	c.awaitHeartbeats(m, int64(session/quick)+10)
	assert.NoError(t, m.Commit(t.Context(), at(c.partition(0), 1)))
	assert.EqualValues(t, 1, m.Stats().Rebalances)
}

func TestMemberFollowsItsCoordinator(t *testing.T) {
	c, fake := fakeClub(t, 1)
	proxy, connection := c.Proxy()
	m, err := c.tryJoin(connection, group.Config{})
	require.NoError(t, err)
	c.share(1, m)
	for was := fake.CoordinatorFor(c.id); fake.CoordinatorFor(c.id) == was; {
		fake.RehashCoordinators()
	}
	c.awaitHeartbeats(m, 3)
	proxy.DropAll()
	require.NoError(t, m.Commit(t.Context(), at(c.partition(0), 1)))
	c.awaitHeartbeats(m, 3)
	assert.Positive(t, m.Stats().HeartbeatFailures)
	assert.EqualValues(t, 1, m.Stats().Rebalances)
}

func TestMemberThatWasCutOffIsFenced(t *testing.T) {
	c, _ := fakeClub(t, 2)
	proxy, connection := c.Proxy()
	connection.RequestTimeout, connection.DialTimeout = 500*time.Millisecond, 500*time.Millisecond
	cutOff, err := c.tryJoin(connection, group.Config{SessionTimeout: time.Second})
	require.NoError(t, err)
	c.share(2, cutOff)
	proxy.SetSilent(true)
	other := c.join(group.Config{})
	c.share(2, other)

	proxy.SetSilent(false)
	assert.ErrorAs(t, cutOff.Commit(t.Context(), at(c.partition(0), 1)), new(*group.LostError))
	c.share(2, cutOff, other)
}

func TestGroupOfAnotherAssignorIsRefused(t *testing.T) {
	c := newClub(t, 1)
	ranger := c.NewClient(kgo.ConsumerGroup(c.id), kgo.ConsumeTopics(c.topic), kgo.Balancers(kgo.RangeBalancer()))
	c.await(func() bool { _, generation := ranger.GroupMetadata(); return generation > 0 })
	_, err := c.tryJoin(c.Config(), group.Config{})
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.ErrorContains(t, err, "cooperative-sticky")
}

func TestPassingMetadataFaultTakesNoTopicFromAPattern(t *testing.T) {
	c, fake := fakeClub(t, 2)
	leader := c.join(group.Config{DiscoveryInterval: time.Hour}) // a leader checks its topics by name as well
	pool, err := consumerpool.Open(c.Config(), consumerpool.Config{})
	require.NoError(t, err)
	defer pool.Close()
	m, err := group.Join(t.Context(), pool, offsetrange.Pattern(c.topic), group.Config{ID: c.id, HeartbeatInterval: quick, DiscoveryInterval: quick})
	require.NoError(t, err)
	defer m.Close()
	follower := &member{Member: m}
	c.share(2, leader, follower)

	faulty, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), c.NewClient())
	require.NoError(t, err)
	faulty.Topics = []kmsg.MetadataResponseTopic{{Topic: &c.topic, ErrorCode: int16(cluster.LeaderNotAvailable)}}
	var answers atomic.Int32
	fake.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		answers.Add(1)
		response := *faulty
		response.Version = request.GetVersion()
		return &response, nil, true
	})
	c.await(func() bool { return answers.Load() >= 10 })
	assignment, err := m.Poll(t.Context())
	require.NoError(t, err)
	assert.Equal(t, follower.Assignment, assignment)
}
