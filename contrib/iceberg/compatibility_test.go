package iceberg_test

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func fixedJob(t *testing.T) job {
	t.Helper()
	j := newJob(t, 1)
	j.Broker, j.topic, j.Upsert = testbroker.Fixed(t, map[string]int{"orders": 1}).Broker, "orders", true
	j.query.Topics = offsetrange.Topics(j.topic)
	var err error
	j.source, err = batch.Open(j.Config())
	require.NoError(t, err)
	t.Cleanup(j.source.Close)
	j.set(0, "a", `{"n":1}`, "b", `{"n":2}`)
	return j
}

// A table's files hold their own paths, so the fixture is only what karrow adds to one. It may never change.
func TestStateOfVersion1GoesOn(t *testing.T) {
	j := fixedJob(t)
	j.mustRun()
	text, err := os.ReadFile("testdata/v1/state.json")
	require.NoError(t, err)
	var state struct{ Token string }
	require.NoError(t, json.Unmarshal(text, &state))
	store := func(text string) {
		j.transact(func(tx *table.Transaction) error {
			return cmp.Or(tx.AddFiles(t.Context(), nil, ice.Properties{"karrow.commit": state.Token}, true), tx.SetProperties(ice.Properties{"karrow.state": text}))
		})
	}
	store(string(text))
	j.set(0, "a", `{"n":3}`)
	assert.EqualValues(t, 1, j.mustRun().Rows)
	assert.Equal(t, []string{"a 3", "b 2"}, j.spelt("kafka_key", "n"))

	store(`{"karrowIceberg":2}`)
	require.ErrorIs(t, j.failure(), export.ErrTooNew)
	store(`{}`)
	require.ErrorIs(t, j.failure(), export.ErrDamaged)
}
