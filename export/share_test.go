package export_test

import (
	"context"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

func (j job) inGroup() job {
	j.options.Group = &group.Config{ID: j.topic, SessionTimeout: 30 * time.Second, HeartbeatInterval: 50 * time.Millisecond}
	return j
}

// awaitShares waits until the group's members own these numbers of partitions.
func (j job) awaitShares(want ...int) {
	j.t.Helper()
	require.EventuallyWithT(j.t, func(c *assert.CollectT) {
		var owned []int
		for _, member := range j.source.Stats().Groups {
			owned = append(owned, member.Owned)
		}
		assert.Equal(c, want, owned)
	}, patience, tick)
}

func TestMembersShareADestination(t *testing.T) { shareADestination(t, group.Classic) }

func TestMembersOfAConsumerGroupShareADestination(t *testing.T) {
	testbroker.NeedKafka4(t)
	shareADestination(t, group.Consumer)
}

func shareADestination(t *testing.T, protocol group.Protocol) {
	j, store := newJob(t, 4).inGroup().following(20*time.Millisecond), newMemory()
	j.options.Group.Protocol = protocol
	j.fill(10, 10, 10, 10)
	first, second := j.start(store), j.start(store)
	j.awaitShares(2, 2)
	j.fill(10, 10, 10, 10)
	awaitRows(t, store, 80)
	rows := first().Rows
	assert.GreaterOrEqual(t, rows, int64(20))

	j.fill(1, 1, 1, 1)
	awaitRows(t, store, 84)
	assert.EqualValues(t, 84, rows+second().Rows)
	requireOnce(t, store, 21, 21, 21, 21)
	offsets, err := j.Admin().FetchOffsets(t.Context(), j.topic)
	require.NoError(t, err)
	for partition := range int32(4) {
		assert.EqualValues(t, 21, offsets[j.topic][partition].At, "for lag tools")
	}
}

func TestMembersWithoutFollowExportWhatIsNew(t *testing.T) {
	j, store := newJob(t, 3).inGroup(), newMemory()
	j.fill(30, 20, 10)
	first, second := j.start(store), j.start(store)
	assert.EqualValues(t, 60, first().Rows+second().Rows)
	requireOnce(t, store, 30, 20, 10)
}

func TestMembersOfAConsumerGroupWithoutFollowExportWhatIsNew(t *testing.T) {
	testbroker.NeedKafka4(t)
	j, store := newJob(t, 3).inGroup(), newMemory()
	j.options.Group.Protocol = group.Consumer
	j.fill(30, 20, 10)
	first, second := j.start(store), j.start(store)
	assert.EqualValues(t, 60, first().Rows+second().Rows)
	requireOnce(t, store, 30, 20, 10)
}

func TestExportGoesOnWithoutAPartitionThatHasNoLeader(t *testing.T) {
	f := testbroker.Fake(t)
	j, store := jobOn(t, f.Broker, 2).following(20*time.Millisecond), newMemory()
	j.fill(10, 10)
	stop := j.start(store)
	awaitRows(t, store, 20)

	absence := f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1})
	require.Eventually(t, func() bool { return j.source.Stats().Lag[offsetrange.TopicPartition{Topic: j.topic, Partition: 1}] > 0 }, patience, tick)
	j.fill(10)
	awaitRows(t, store, 30)

	absence.Remove()
	j.fill(0, 10)
	awaitRows(t, store, 40)
	stop()
	requireOnce(t, store, 20, 20)
}

func TestMembersThatLearnClashingTypesAgree(t *testing.T) {
	j, store := newJob(t, 2).inGroup().following(20*time.Millisecond).inferring(), newMemory()
	paused, gate := store.gated(t, "create", "_karrow/staging/")
	first, second := j.start(paused), j.start(paused)
	j.awaitShares(1, 1)
	j.ProduceValues(j.topic, 0, `{"a":1}`)
	j.ProduceValues(j.topic, 1, `{"b":2}`)
	await(t, gate.reached)
	gate.open()
	awaitRows(t, store, 2)
	first()
	second()

	requireOnce(t, store, 1, 1)
	assert.Equal(t, 2, inspect(t, store).Types.Value.(*arrow.StructType).NumFields(), "the destination knows both fields")
}

func TestUploadThatOutlastsTheGroupsTimeouts(t *testing.T) {
	const timeout = 500 * time.Millisecond
	j, store := jobOn(t, testbroker.Fake(t, kfake.GroupMinSessionTimeout(timeout)).Broker, 2).following(20*time.Millisecond), newMemory()
	j.options.Group = &group.Config{ID: j.topic, SessionTimeout: timeout, MaxPollInterval: timeout, HeartbeatInterval: 20 * time.Millisecond}
	j.fill(50, 50)
	paused, gate := store.gated(t, "create", "_karrow/staging/")
	slow := j.start(paused)
	await(t, gate.reached)
	beats := j.source.Stats().Groups[0].Heartbeats
	require.Eventually(t, func() bool { return j.source.Stats().Groups[0].Heartbeats > beats+30 }, patience, tick)
	offsets, err := j.Admin().FetchOffsets(t.Context(), j.topic)
	require.NoError(t, err)
	assert.Zero(t, offsets[j.topic][0].At, "no row is durable")

	assigned := make(chan struct{}, 100)
	j.options.Group = new(*j.options.Group)
	j.options.Group.OnAssigned = func(context.Context, []offsetrange.TopicPartition) { assigned <- struct{}{} }
	quick := j.start(store)
	await(t, assigned)
	j.fill(50, 50)
	awaitRows(t, store, 100)
	gate.open()

	awaitRows(t, store, 200)
	assert.EqualValues(t, 200, slow().Rows+quick().Rows)
	assert.Equal(t, testexport.FirstOffsets(100, 100), testexport.Places(testexport.Rows(t, store)))
}

func TestMemberReportsADeletedTopic(t *testing.T) {
	for name, selection := range map[string]func(gone, other string) offsetrange.Selection{
		"by name":         func(gone, other string) offsetrange.Selection { return offsetrange.Topics(gone, other) },
		"by pattern":      func(gone, other string) offsetrange.Selection { return offsetrange.Pattern(gone + "|" + other) },
		"nothing is left": func(gone, _ string) offsetrange.Selection { return offsetrange.Topics(gone) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, store := newJob(t, 1).inGroup(), newMemory()
			j.query.Topics = selection(j.topic, j.Topic(1))
			j.fill(5)
			j.mustRun(store)
			j.fill(5)
			j.DeleteTopic(j.topic)
			gap := offsetrange.Gap{TopicPartition: offsetrange.TopicPartition{Topic: j.topic}, From: 5, Until: offsetrange.Latest, Cause: offsetrange.PartitionDeleted}

			var loss *offsetrange.DataLossError
			require.ErrorAs(t, j.failure(store), &loss)
			assert.Equal(t, gap, loss.Gap)

			j.query.AllowDataLoss = true
			assert.Equal(t, []offsetrange.Gap{gap}, j.mustRun(store).Gaps)
			j.query.AllowDataLoss = false
			assert.Zero(t, j.mustRun(store))
		})
	}
}

func TestRowsArePublishedBeforeOnRevoked(t *testing.T) {
	j, store := newJob(t, 2).inGroup().following(time.Hour), newMemory()
	j.fill(5, 5)
	first := j
	read, published := make(chan struct{}, 100), make(chan int, 100)
	first.options.OnProgress = func(p export.Progress) {
		if p.Done == 10 {
			read <- struct{}{}
		}
	}
	first.options.Group = new(*j.options.Group)
	first.options.Group.OnRevoked = func(context.Context, []offsetrange.TopicPartition) { published <- len(testexport.Rows(t, store)) }
	first.start(store)
	await(t, read)

	member, err := group.Join(t.Context(), j.source.Pool(), j.query.Topics, *j.options.Group)
	require.NoError(t, err)
	defer member.Close()
	assert.Equal(t, 10, await(t, published))
}
