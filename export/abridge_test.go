package export_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

func TestACommitOfManyPartitionsStoresThoseThatMoved(t *testing.T) {
	const partitions, runs = 100, 30
	j, store, random := newJob(t, partitions), newMemory(), rand.New(rand.NewPCG(1, 2))
	j.mustRun(store)
	counts := make([]int, partitions)
	for range runs {
		more := make([]int, partitions)
		moved := random.IntN(partitions)
		more[moved], counts[moved] = 1, counts[moved]+1
		j.fill(more...)
		require.EqualValues(t, 1, j.mustRun(store).Rows)
	}
	requireOnce(t, store, counts...)

	names := testexport.Names(t, store, "_karrow/log/")
	whole, bytes := len(testexport.Text(t, store, names[0])), 0
	for _, name := range names[1:] {
		bytes += len(testexport.Text(t, store, name))
	}
	assert.Less(t, bytes, runs*whole/3)
	assert.Contains(t, testexport.Text(t, store, names[1]), `"karrowExport":2`)

	var last struct {
		Commit struct{ Base struct{ Number int } }
	}
	require.NoError(t, json.Unmarshal([]byte(testexport.Text(t, store, names[runs])), &last))
	require.Positive(t, last.Commit.Base.Number)
	require.NoError(t, store.Delete(t.Context(), names[last.Commit.Base.Number]))
	require.ErrorIs(t, j.failure(store), export.ErrDamaged)
}
