package export_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

func marker(folder string, number int) string { return fmt.Sprintf("_karrow/%s/%020d", folder, number) }

// compact renames the published files, as a user's own job would.
func compact(t *testing.T, store export.Store) {
	t.Helper()
	for _, name := range testexport.Files(t, store) {
		require.NoError(t, store.Copy(t.Context(), name, "compacted/"+name))
		require.NoError(t, store.Delete(t.Context(), name))
	}
}

func TestStagedFileThatVanishesAfterItsCommitIsMissed(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.options.PartitionBy = export.ByDate
	j.stamp(0, midnight, midnight.AddDate(0, 0, 1))
	require.ErrorIs(t, j.failure(store.failing("copy", "")), errStore)
	require.NoError(t, store.Delete(t.Context(), testexport.Names(t, store, "_karrow/staging/")[0]))

	for _, rerun := range []job{j, j.following(time.Hour), j.inGroup()} {
		err := rerun.failure(store)
		require.ErrorIs(t, err, export.ErrDamaged)
		assert.ErrorContains(t, err, "its 1 rows are missing")
	}

	require.NoError(t, testexport.Put(t, store, marker("copied", 1), commitOf(t, store, 1).Token), "the loss is accepted")
	j.fill(1)
	j.mustRun(store)
	assert.Equal(t, []testexport.Place{{Offset: 1}, {Offset: 2}}, testexport.Places(testexport.Rows(t, store)))
}

func TestStagedFileIsNotMissedIfItWasCopied(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(5)
	require.ErrorIs(t, j.failure(store.failing("create", "_karrow/copied/")), errStore)
	require.NoError(t, store.Delete(t.Context(), testexport.Names(t, store, "_karrow/staging/")[0]))
	j.mustRun(store)
	requireOnce(t, store, 5)
}

func TestMovedFileIsNotPublishedAgain(t *testing.T) {
	for _, death := range [][2]string{{"delete", ""}, {"create", "_karrow/published/"}} {
		j, store := newJob(t, 1), newMemory()
		j.fill(5)
		require.ErrorIs(t, j.failure(store.failing(death[0], death[1])), errStore)
		compact(t, store)
		j.mustRun(store)
		requireOnce(t, store, 5)
	}
}

// Wherever a second run dies, a user who waits for the marker is safe from the first.
func TestStalledPublisherBringsNoMovedFileBack(t *testing.T) {
	for _, death := range [][2]string{{"create", "_karrow/copied/"}, {"delete", ""}, {"create", "_karrow/published/"}, {"never", ""}} {
		j, store := newJob(t, 1), newMemory()
		j.fill(5)
		paused, gate := store.gated(t, "copy", "")
		finish := j.start(paused)
		await(t, gate.reached)

		err := j.failure(store.failing(death[0], death[1]))
		movable := store.snapshot()[marker("published", 1)] != nil
		if assert.Equal(t, err == nil, movable); movable {
			compact(t, store)
		}
		gate.open()

		assert.EqualValues(t, 5, finish().Rows)
		requireOnce(t, store, 5)
	}
}

func TestMarkersOfAnotherLogAreRefused(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	require.NoError(t, testexport.Put(t, store, marker("published", 1), "earlier"))
	require.ErrorIs(t, j.failure(store), export.ErrOtherJob)

	store = newMemory()
	j.fill(5)
	require.ErrorIs(t, j.failure(store.failing("copy", "")), errStore)
	require.NoError(t, testexport.Put(t, store, marker("published", 1), "earlier"))
	require.ErrorIs(t, j.failure(store), export.ErrDamaged)
}

func TestDirTellsAMissingFolderFromAMissingSource(t *testing.T) {
	store := export.Dir(t.TempDir())
	require.NoError(t, testexport.Put(t, store, "staged", "rows"))
	require.NoError(t, os.Symlink("gone", filepath.Join(string(store), "folder")))

	err := store.Copy(t.Context(), "staged", "folder/final")

	require.Error(t, err)
	assert.NotErrorIs(t, err, fs.ErrNotExist)
	assert.NotErrorIs(t, testexport.Put(t, store, "folder/new", "rows"), fs.ErrExist)
}
