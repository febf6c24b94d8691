package consumerpool_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/reader"
)

const leaderNode, nearNode = 0, 1

// racked has a topic whose leader refers fetches from the rack to the near broker. That one's
// answers pass through edit, unless it is nil, after it has served three.
func racked(t *testing.T, rack string, edit func(*kmsg.FetchResponseTopicPartition, int64)) (*testbroker.FakeBroker, string) {
	t.Helper()
	f := testbroker.Fake(t, kfake.NumBrokers(2))
	topic := f.Topic(1)
	require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, leaderNode))
	f.Cluster.SetFollowers(topic, 0, []int32{nearNode})
	served := 0
	f.Cluster.ControlKey(int16(kmsg.Fetch), func(generic kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		request := generic.(*kmsg.FetchRequest)
		asked, p := request.Topics[0], kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset = 100, 100
		isNear := f.Cluster.CurrentNode() == nearNode
		switch {
		case !isNear && request.Version >= 11 && (request.Rack == rack || rack == "any"):
			p.PreferredReadReplica = nearNode
		case isNear && served >= 3 && edit != nil:
			edit(&p, asked.Partitions[0].FetchOffset)
		default:
			if isNear {
				served++
			}
			return nil, nil, false
		}
		topics := []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return &kmsg.FetchResponse{Version: request.Version, Topics: topics}, nil, true
	})
	return f, topic
}

func TestRecordsComeFromTheNearReplicaUntilItFalters(t *testing.T) {
	t.Parallel()
	type answer = kmsg.FetchResponseTopicPartition
	failing := func(err *kerr.Error) func(*answer, int64) { return func(p *answer, _ int64) { p.ErrorCode = err.Code } }
	lagging := func(p *answer, offset int64) { p.HighWatermark, p.LastStableOffset = offset, offset }
	for name, c := range map[string]struct {
		rack        string
		edit        func(*answer, int64)
		pollTimeout time.Duration
		near        int64
	}{
		"sound":                   {rack: "b", near: 100},
		"another rack":            {rack: "c", near: 0},
		"out of range":            {rack: "b", edit: failing(kerr.OffsetOutOfRange), near: 30},
		"not available":           {rack: "b", edit: failing(kerr.OffsetNotAvailable), near: 30},
		"no longer a replica":     {rack: "b", edit: failing(kerr.NotLeaderForPartition), near: 30},
		"lagging":                 {rack: "b", edit: lagging, near: 30},
		"lagging, short timeout":  {rack: "b", edit: lagging, pollTimeout: time.Second, near: 30},
		"withholding":             {rack: "b", edit: func(*answer, int64) {}, near: 30},
		"chosen without the rack": {rack: "any", edit: failing(kerr.OffsetOutOfRange), near: 30},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, topic := racked(t, c.rack, c.edit)
			written := f.Fill(topic, 0, 100, 10)
			config := f.Config()
			config.Rack = "b"
			pool := openPool(t, config, oneBatchAtATime)

			requireRest(t, open(t, pool, span(topic, 0, 0, 100), reader.Options{PollTimeout: c.pollTimeout}), written)

			traffic := clientOf(pool).Stats().Brokers
			assert.Equal(t, c.near, traffic[f.Addrs()[nearNode]].Records)
			assert.Equal(t, 100-c.near, traffic[f.Addrs()[leaderNode]].Records)
			assert.Equal(t, c.edit != nil, pool.Stats().ReplicaFallbacks == 1)
			assert.Empty(t, pool.Stats().Faults)
		})
	}
}
