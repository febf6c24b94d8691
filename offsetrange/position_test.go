package offsetrange_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/offsetrange"
)

func TestPositionsRoundTripAsJSON(t *testing.T) {
	positions := offsetrange.Positions{
		partition("a", 0): {Offset: 1 << 60, Epoch: offsetrange.EpochOf(0), TopicID: offsetrange.TopicID{1}},
		partition("a", 1): {},
	}
	text, err := json.Marshal(positions)
	require.NoError(t, err)
	assert.JSONEq(t, `{"a":{"0":{"offset":1152921504606846976,"epoch":0,"topicId":"AQAAAAAAAAAAAAAAAAAAAA"},"1":{"offset":0}}}`, string(text))

	var back offsetrange.Positions
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, positions, back)

	for _, damaged := range []string{`{"a":{"0":{}}}`, `{"a":{"0":{"offset":-1}}}`, `{"a":{"0":{"offset":1,"topicId":"x"}}}`, `{"":{"0":{"offset":1}}}`} {
		assert.Error(t, json.Unmarshal([]byte(damaged), &back), damaged)
	}
}
