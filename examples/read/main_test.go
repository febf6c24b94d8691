package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/karrowtest"
)

func TestSummarize(t *testing.T) {
	kafka := karrowtest.Listen(t)
	kafka.CreateTopic("orders", 2)
	kafka.Produce("orders", karrowtest.Values(0, "a", "bb", "ccc")...)
	kafka.Produce("orders", karrowtest.Values(1, "dddd", "")...)

	var out strings.Builder
	require.NoError(t, summarize(t.Context(), &out, kafka.Config().Brokers[0], "orders"))

	assert.Equal(t, "partition 0: 3 records, 6 bytes\npartition 1: 2 records, 4 bytes\n", out.String())
}
