package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

// spark runs read with Spark's options alone, but for the given flags.
func (u topicUnderTest) spark(flags ...string) result {
	return karrow(u.t, append([]string{"read", "-X", "kafka.bootstrap.servers=" + u.addrs(), "-X", "subscribe=" + u.name}, flags...)...)
}

func TestSparkDefaultsComeWithSparkSelection(t *testing.T) {
	topic := newTopic(t, 1)
	tx := topic.Begin()
	tx.Produce(topic.name, 0, testbatch.Numbered(0, 2)...)
	tx.Abort()
	topic.Fill(topic.name, 0, 1, 1)
	all, committed := []int64{0, 1, 3}, []int64{3}

	assert.Equal(t, all, offsetsOf(t, topic.spark().ok(t)))
	assert.Equal(t, all, offsetsOf(t, karrow(t, "read", "-b", topic.addrs(), "-X", "SubscribePattern="+topic.name[1:]).ok(t)))
	assert.Equal(t, committed, offsetsOf(t, topic.read("-X", "startingOffsets=earliest").ok(t)))
	assert.Equal(t, committed, offsetsOf(t, topic.spark("-F", writeFile(t, "client.properties", "isolation.level=read_committed")).ok(t)))
	assert.Equal(t, committed, offsetsOf(t, topic.spark("--isolation", "committed", "-X", "kafka.isolation.level=read_uncommitted").ok(t)))

	checkpoint := t.TempDir()
	assert.Empty(t, topic.spark("--checkpoint", checkpoint).ok(t), "a Spark stream starts at latest")
	assert.Equal(t, all, offsetsOf(t, topic.spark("--checkpoint", t.TempDir(), "--from", "earliest").ok(t)))
	assert.Equal(t, committed, offsetsOf(t, topic.read("--checkpoint", t.TempDir(), "-X", "maxOffsetsPerTrigger=1").ok(t)))
	topic.Fill(topic.name, 0, 1, 1)
	assert.Equal(t, []int64{4}, offsetsOf(t, topic.spark("--checkpoint", checkpoint).ok(t)))
}

func TestFlagsBeatSparkOptions(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 5, 5)
	from, until := `startingOffsets={"`+topic.name+`":{"0":1}}`, `endingOffsets={"`+topic.name+`":{"0":3}}`

	assert.Equal(t, []int64{1, 2}, offsetsOf(t, topic.spark("-X", from, "-X", until).ok(t)))
	assert.Equal(t, []int64{2, 3}, offsetsOf(t, topic.spark("--from", "2", "--until", "4", "-X", from, "-X", until).ok(t)))
	assert.Len(t, offsetsOf(t, topic.read("-X", "subscribe=elsewhere").ok(t)), 5)
	assert.Contains(t, topic.spark("-X", "includeHeaders=true").ok(t), `"headers"`)

	topic.DeleteRecords(topic.name, 0, 2)
	assert.Equal(t, exitDone, topic.spark("-X", from, "-X", "failOnDataLoss=false").code)
	topic.spark("-X", from, "-X", "failOnDataLoss=false", "--fail-on-data-loss").fails(t, exitDataLoss, topic.name)
}

func TestSparkOptionsThatCannotApplyAreNamed(t *testing.T) {
	topic := newTopic(t, 1)
	topic.spark("-X", "maxOffsetsPerTrigger=5", "-X", "kafka.group.id=g").warns(t, "kafka.group.id, maxOffsetsPerTrigger")
	topic.spark("-X", "startingOffsets=latest").fails(t, exitUsage, "cannot start at latest")
	topic.spark("--follow", "-X", "endingOffsets=latest").fails(t, exitUsage, "a stream has no end")
	topic.spark("--checkpoint", "s3a://bucket/job").fails(t, exitUsage, "must be a local path")
}
