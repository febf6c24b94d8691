package export_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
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

// The commit is as version 2 of the stored format has it, which must be understood for good.
func TestSecondFormatIsUnderstood(t *testing.T) {
	j, store := newJob(t, 2), newMemory()
	j.fill(8, 4)
	store.byName[commitName(0)] = j.firstFormat(0, `,"mayAbridge":true`)
	job, err := json.Marshal(commitOf(t, store, 0).Job)
	require.NoError(t, err)
	body := fmt.Sprintf(`{"number":1,"token":"76543210fedcba9876543210","parent":%[1]q,"job":%s,`+
		`"positions":{%q:{"1":{"offset":3}}},"mayAbridge":true,"base":{"number":0,"token":%[1]q}}`, commitOf(t, store, 0).Token, job, j.topic)
	store.byName[commitName(1)] = fmt.Appendf(nil, `{"karrowExport":2,"crc32":%d,"commit":%s}`, crc32.ChecksumIEEE([]byte(body)), body)

	j.mustRun(store)

	assert.Equal(t, []testexport.Place{{Offset: 7}, {Partition: 1, Offset: 3}}, testexport.Places(testexport.Rows(t, store)))
}
