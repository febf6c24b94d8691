package latest

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These need more keys than a test's broker should be given, or a look at a file without a name.

func TestBucketsThatDoNotFitAreDividedAgainAndShowNoKey(t *testing.T) {
	canary := bytes.Repeat([]byte("canary"), 300)
	keys := &sorter{table: newTable(func(int64) bool { return false }), tempDir: t.TempDir()}
	defer keys.close()
	rng, want := rand.New(rand.NewPCG(1, 0)), map[string]mark{}
	for m := range mark(15_000) {
		key := fmt.Append(canary, rng.IntN(15_000))
		want[string(key)] = m
		require.NoError(t, keys.add(key, m))
	}
	require.Greater(t, len(want)*len(canary), buckets*freeBytes)

	require.NoError(t, keys.drain(t.Context(), func(key []byte, greatest mark) {
		m, once := want[string(key)]
		require.True(t, once && m == greatest)
		delete(want, string(key))
	}))

	assert.Zero(t, len(want)) //nolint:testifylint // Empty would print megabytes of keys.
	written, err := io.ReadAll(io.NewSectionReader(keys.spill.file, 0, math.MaxInt64))
	require.NoError(t, err)
	assert.Greater(t, len(written), buckets*freeBytes)
	assert.False(t, bytes.Contains(written, []byte("canary")))
}

func TestKeysWithOneHashStayApart(t *testing.T) {
	const count = 400_000 // of which about 18 pairs share their 32 bits
	var setAside int64
	keys := &sorter{table: newTable(func(bytes int64) bool {
		setAside += bytes
		return true
	})}
	for m := range mark(count) {
		if err := keys.add(fmt.Append(nil, m), m); err != nil {
			t.Fatal(err)
		}
	}
	assert.Equal(t, count, keys.table.keys)
	keys.table.release()
	assert.Zero(t, setAside)
}
