//go:build unix

package interop_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// The scenarios share one cluster, as starting brokers takes most of the time.
// Each begins by reviving those that the last one left down.
func TestFailingCluster(t *testing.T) {
	c := startFailingCluster(t, nil)
	t.Run("reassignment", c.reassignment)
	t.Run("paused leader", c.pausedLeader)
	t.Run("killed leader", c.killedLeader)
	t.Run("rolling restart", c.rollingRestart)
	t.Run("unclean election", c.uncleanElection)
}

// eachNodeLeadsOne has three partitions, each on every broker.
var eachNodeLeadsOne = [][]int32{{0, 1, 2}, {1, 2, 0}, {2, 0, 1}}

func (c failingCluster) reassignment(t *testing.T) {
	tr := c.startTraffic(t, []int32{0}, []int32{1}, []int32{2})
	// Each partition's only replica moves on, so its old broker forgets it altogether.
	for round := range int32(2) {
		tr.endure(func() {
			var moves kadm.AlterPartitionAssignmentsReq
			target := func(partition int32) []int32 { return []int32{(partition + round + 1) % failingNodes} }
			for partition := range tr.partitions {
				moves.Assign(tr.topic, partition, target(partition))
			}
			eventually(t, "reassign", func(ctx context.Context) error {
				results, err := kadm.NewClient(c.control).AlterPartitionAssignments(ctx, moves)
				return errors.Join(err, results.Error())
			})
			for partition := range tr.partitions {
				c.awaitPartition(t, "wait for the move", 0, tr.topic, partition, func(_ context.Context, p kmsg.MetadataResponseTopicPartition) bool {
					return slices.Equal(p.Replicas, target(partition))
				})
			}
		})
	}
	tr.finish()
}

func (c failingCluster) pausedLeader(t *testing.T) {
	tr := c.startTraffic(t, eachNodeLeadsOne...)
	// Node 0 is also the first address that new clients try.
	tr.endure(func() { require.NoError(t, c.Cluster.Pause(0)) })
	// It wakes believing that it still leads, and says so.
	tr.endure(func() { require.NoError(t, c.Cluster.Resume(0)) })
	tr.finish()
}

func (c failingCluster) killedLeader(t *testing.T) {
	tr := c.startTraffic(t, eachNodeLeadsOne...)
	tr.endure(func() { c.Cluster.Kill(1) })
	tr.endure(func() { c.heal(t, tr.topic) })
	tr.finish()
}

func (c failingCluster) rollingRestart(t *testing.T) {
	tr := c.startTraffic(t, eachNodeLeadsOne...)
	for node := range failingNodes {
		tr.endure(func() { c.Cluster.Stop(node) })
		c.heal(t, tr.topic)
	}
	tr.finish()
}

// A follower falls behind at offset 30, the leader goes on to 60 and dies, and
// the follower takes over and writes other records up to 70.
func (c failingCluster) uncleanElection(t *testing.T) {
	const leader, follower, bystander = 0, 1, 2
	const cut, oldEnd, newEnd = 30, 60, 70
	c.revive(t)
	old := c.ledger(c.createTopic(t, []int32{leader, follower}), 1)
	tp := old.partition(0)
	awaitState := func(what string, wanted func(context.Context, kmsg.MetadataResponseTopicPartition) bool) {
		c.awaitPartition(t, what, bystander, tp.Topic, 0, wanted)
	}
	strict, tolerant := old.query(t), old.query(t)
	tolerant.AllowDataLoss = true
	strictStream, tolerantStream := startFollower(t, c.source(t), strict), startFollower(t, c.source(t), tolerant)
	lakes := []*lake{c.startExport(t, strict, nil), c.startExport(t, strict, newGroup())}
	strictGroup, tolerantGroup := newGroup(), newGroup()
	strictMember, tolerantMember := c.startMembers(t, strict, strictGroup, 1), c.startMembers(t, tolerant, tolerantGroup, 1)

	require.NoError(t, old.write(t.Context(), cut))
	c.heal(t, tp.Topic)
	require.NoError(t, c.Cluster.Pause(follower))
	awaitState("wait for the follower to fall out of sync", func(_ context.Context, p kmsg.MetadataResponseTopicPartition) bool {
		return slices.Equal(p.ISR, []int32{leader})
	})
	require.NoError(t, old.write(t.Context(), oldEnd-cut))
	oldRecords := old.records()[tp]
	strictStream.requireExactly(t, old.records())
	tolerantStream.requireExactly(t, old.records())
	c.awaitCommitted(t, strictGroup.ID, tp, oldEnd)
	c.awaitCommitted(t, tolerantGroup.ID, tp, oldEnd)
	for _, lake := range lakes {
		lake.await(t, old.records())
	}
	strictRead, tolerantRead := beginRead(t, c.source(t), strict), beginRead(t, c.source(t), tolerant)

	c.Cluster.Kill(leader)
	require.NoError(t, c.Cluster.Resume(follower))
	awaitState("wait for the unclean election", func(ctx context.Context, p kmsg.MetadataResponseTopicPartition) bool {
		if p.Leader < 0 {
			c.elect(ctx, bystander, kadm.ElectLiveReplica, tp.Topic, 0)
		}
		return p.Leader == follower
	})
	fresh := c.ledger(tp.Topic, 1)
	require.NoError(t, fresh.write(t.Context(), newEnd-cut))
	freshRecords := fresh.records()[tp]
	require.EqualValues(t, cut, freshRecords[0].Offset, "where the new leader's log ended")

	lost := offsetrange.Gap{TopicPartition: tp, From: cut, Until: oldEnd, Cause: offsetrange.LogTruncated}
	assertLost := func(err error) {
		t.Helper()
		var loss *offsetrange.DataLossError
		if assert.ErrorAs(t, err, &loss) {
			assert.Equal(t, lost, loss.Gap)
			assert.ErrorContains(t, err, "offsets [30, 60) are missing")
		}
	}
	assertLost(strictRead.finish())
	delivered := len(strictRead.got[tp])
	assert.LessOrEqual(t, delivered, cut)
	testrows.RequireRecords(t, oldRecords[:delivered], strictRead.got[tp])

	require.NoError(t, tolerantRead.finish())
	testrows.RequireRecords(t, oldRecords[:cut], tolerantRead.got[tp])
	assert.Equal(t, []offsetrange.Gap{lost}, tolerantRead.Gaps())

	assertLost(awaitFailure(t, strictStream.failure))
	testrows.RequireRecords(t, oldRecords, strictStream.got[tp])

	both := testrows.Set{tp: slices.Concat(oldRecords, freshRecords)}
	tolerantStream.requireExactly(t, both, lost)

	// The next owner has only the group's offsets to tell by.
	assertLost(awaitFailure(t, strictMember.failure))
	_, err := c.memberSource(t).Stream(t.Context(), strict, batch.StreamOptions{Group: strictGroup})
	assertLost(err)
	testrows.RequireSet(t, old.records(), strictMember.distinct())
	tolerantMember.await(t, both)
	assert.ElementsMatch(t, both[tp], tolerantMember.distinct()[tp])
	assert.Equal(t, []offsetrange.Gap{lost}, tolerantMember[0].distinctGaps())

	// And the next run only the destination.
	for _, lake := range lakes {
		assertLost(awaitFailure(t, lake.failure))
		lake.stop()
		_, err = export.Run(t.Context(), c.source(t), strict, lake.store, export.Options{})
		assertLost(err)
		lake.requireOnce(t, old.records())

		summary, err := export.Run(t.Context(), c.source(t), tolerant, lake.store, export.Options{})
		require.NoError(t, err)
		assert.Equal(t, []offsetrange.Gap{lost}, summary.Gaps)
		lake.requireOnce(t, both)
	}
}

func awaitFailure(t *testing.T, failure func() error) error {
	t.Helper()
	require.Eventually(t, func() bool { return failure() != nil }, failingPatience, failingTick)
	return failure()
}
