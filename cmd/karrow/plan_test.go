package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
)

func TestPlanAsText(t *testing.T) {
	topic := newTopic(t, 2)
	topic.Fill(topic.name, 1, 1200, 600)

	text := topic.plan("--columns", "value,offset", "--value", "string").ok(t)

	assert.Regexp(t, `(?m)^\S+ +1 +0 +1200 +1200 +2023-11-14T22:13:20.000Z +2023-11-14T22:13:21.199Z$`, text)
	assert.Contains(t, text, "Offsets: 1,200, in 1 range of 2 partitions\n")
	assert.Contains(t, text, "Schema:\n  value   STRING\n  offset  BIGINT\n")
}

func TestPlanAsJSONWithSparkOptions(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 100, 100)

	for option, ranges := range map[string]int{"minPartitions=4": 4, "MAXRECORDSPERPARTITION=20": 5} {
		var plan batch.Plan
		require.NoError(t, json.Unmarshal([]byte(topic.plan("--format", "jsonl", "-X", option).ok(t)), &plan))
		assert.Len(t, plan.Ranges, ranges)
		assert.EqualValues(t, 100, plan.Offsets())
	}
}
