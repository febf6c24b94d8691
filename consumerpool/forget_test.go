package consumerpool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestDeletedTopicIsForgotten(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(1)
	pool := openPool(t, f.Config(), consumerpool.Config{})
	requireRead(t, pool, span(topic, 0, 0, 5), f.Fill(topic, 0, 5, 5))
	client := clientOf(pool)
	require.Contains(t, client.Stats().Topics, topic)

	f.DeleteTopic(topic)
	_, err := client.Metadata(t.Context(), nil)

	require.NoError(t, err)
	assert.Zero(t, client.LastSeen(topic))
	assert.NotContains(t, client.Stats().Topics, topic)
}
