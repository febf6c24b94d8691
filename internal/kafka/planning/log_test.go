package planning_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestClipAccountsForEveryOffsetOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		log := planning.Log{Start: random.Int64N(20)}
		log.End = log.Start + random.Int64N(10)
		log.HighWatermark = log.End + random.Int64N(3)
		from := random.Int64N(40)
		r := span("a", from, from+random.Int64N(40))

		kept, gaps := log.Clip(r)
		for offset := range int64(80) {
			lost := 0
			for _, gap := range gaps {
				if gap.From <= offset && offset < gap.Until {
					lost++
				}
			}
			asked, held := r.From <= offset && offset < r.Until, log.Start <= offset && offset < log.HighWatermark
			require.Equal(t, asked && held, kept.From <= offset && offset < kept.Until, "%v in %+v", r, log)
			require.Equal(t, asked && !held, lost == 1, "%v in %+v", r, log)
			require.Less(t, lost, 2)
		}
	}
}

func TestClipReadsAReplacedTopicOnlyForAnOpenEnd(t *testing.T) {
	log := planning.Log{TopicID: offsetrange.TopicID{2}, End: 150, HighWatermark: 150}
	r := span("a", 100, 120)
	r.TopicID = offsetrange.TopicID{1}

	kept, gaps := log.Clip(r)
	assert.Zero(t, kept.Size())
	assert.Equal(t, []offsetrange.Gap{{TopicPartition: r.TopicPartition, From: 100, Until: 120, Cause: offsetrange.TopicReplaced}}, gaps)

	r.Until = offsetrange.Latest
	kept, gaps = log.Clip(r)
	assert.Equal(t, "a-0 [0, 150)", kept.String())
	assert.Equal(t, log.TopicID, kept.TopicID)
	require.Len(t, gaps, 1)
	assert.Equal(t, "a-0: any offsets from 100 on are missing: the topic was deleted and created again", gaps[0].String())
}

func span(topic string, from, until int64) offsetrange.Range {
	return offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: topic}, From: from, Until: until}
}
