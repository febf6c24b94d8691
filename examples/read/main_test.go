package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestSummarize(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(2)
	broker.ProduceValues(topic, 0, "a", "bb", "ccc")
	broker.ProduceValues(topic, 1, "dddd", "")

	var out strings.Builder
	require.NoError(t, summarize(t.Context(), &out, broker.Addrs()[0], topic))

	assert.Equal(t, "partition 0: 3 records, 6 bytes\npartition 1: 2 records, 4 bytes\n", out.String())
}
