package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARunWithNothingNewHasTheStoredColumns(t *testing.T) {
	topic, flags := topicOf(t, `{"a":1}`), []string{"--value", "json", "--flatten", "--format", "csv", "--checkpoint", t.TempDir()}
	header, _, _ := strings.Cut(topic.read(flags...).ok(t), "\n")
	assert.Regexp(t, "^a,kafka_key,", header)
	assert.Equal(t, header+"\n", topic.read(flags...).ok(t))
}
