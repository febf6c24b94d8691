package testexport

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
)

// Put creates an object with the given text.
func Put(t *testing.T, store export.Store, name, text string) error {
	t.Helper()
	return store.Create(t.Context(), name, io.NewSectionReader(bytes.NewReader([]byte(text)), 0, int64(len(text))))
}

// Text reads an object.
func Text(t *testing.T, store export.Store, name string) string {
	t.Helper()
	data, err := store.Read(t.Context(), name)
	require.NoError(t, err)
	return string(data)
}

// Names lists objects in order.
func Names(t *testing.T, store export.Store, prefix string) (names []string) {
	t.Helper()
	for name, err := range store.List(t.Context(), prefix) {
		require.NoError(t, err)
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// CheckStore holds an empty store to all that [export.Store] demands.
func CheckStore(t *testing.T, store export.Store) {
	t.Helper()
	ctx := t.Context()
	assert.Empty(t, Names(t, store, ""))
	_, err := store.Read(ctx, "a/none")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorIs(t, store.Copy(ctx, "a/none", "b/none"), fs.ErrNotExist)
	require.NoError(t, store.Delete(ctx, "a/none"))

	require.NoError(t, Put(t, store, "empty", ""))
	require.ErrorIs(t, Put(t, store, "empty", "full"), fs.ErrExist)
	assert.Empty(t, Text(t, store, "empty"))

	require.NoError(t, Put(t, store, "a/one", "1"))
	for range 2 {
		require.NoError(t, store.Copy(ctx, "a/one", "date=2026-12-24/hour=08/two"))
	}
	require.NoError(t, store.Delete(ctx, "a/one"))
	require.ErrorIs(t, store.Copy(ctx, "a/one", "date=2026-12-24/hour=08/two"), fs.ErrNotExist)
	assert.Equal(t, "1", Text(t, store, "date=2026-12-24/hour=08/two"))
	assert.Equal(t, []string{"date=2026-12-24/hour=08/two", "empty"}, Names(t, store, ""))
	assert.Equal(t, []string{"date=2026-12-24/hour=08/two"}, Names(t, store, "date=2026-12-24/hour=08/tw"))
	assert.Empty(t, Names(t, store, "a/"))

	// All races run at once, as a server may make each loser wait a second.
	const races, racers = 4, 3
	large := strings.Repeat("0123456789", 500_000)
	require.NoError(t, Put(t, store, "staged", large))
	var outcomes [races][racers]error
	var running sync.WaitGroup
	for range racers {
		running.Go(func() { // deletes the object while others copy it
			if err := store.Copy(ctx, "staged", "published"); !errors.Is(err, fs.ErrNotExist) {
				assert.NoError(t, errors.Join(err, store.Delete(ctx, "staged")))
			}
		})
	}
	for race := range races {
		for racer := range racers {
			running.Go(func() { outcomes[race][racer] = Put(t, store, fmt.Sprint("race/", race), fmt.Sprint(racer)) })
		}
	}
	running.Wait()

	assert.Equal(t, crc32.ChecksumIEEE([]byte(large)), crc32.ChecksumIEEE([]byte(Text(t, store, "published"))))
	for race, errs := range outcomes {
		winner := slices.Index(errs[:], nil)
		require.Equal(t, fmt.Sprint(winner), Text(t, store, fmt.Sprint("race/", race)), "%v", errs)
		for _, err := range slices.Delete(errs[:], winner, winner+1) {
			require.ErrorIs(t, err, fs.ErrExist)
		}
	}
}
