package export_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

// grow adds commits of one row each.
func (j job) grow(store export.Store, commits int) {
	for range commits {
		j.fill(1)
		j.mustRun(store)
	}
}

func (m memory) clone() memory {
	return memory{objects: &objects{byName: m.snapshot()}}
}

func (m memory) deleteWith(parts ...string) {
	m.Lock()
	defer m.Unlock()
	maps.DeleteFunc(m.byName, func(name string, _ []byte) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	})
}

// prune deletes the commits [from, until) with their markers.
func (m memory) prune(from, until int) {
	for number := from; number < until; number++ {
		m.deleteWith(commitName(number), marker("copied", number), marker("published", number))
	}
}

func filesOf(number int) string { return fmt.Sprintf("part-%010d-", number) }

func (j job) requireDamaged(store memory, cause string) {
	j.t.Helper()
	before := store.snapshot()
	err := j.failure(store)
	require.ErrorIs(j.t, err, export.ErrDamaged)
	require.ErrorContains(j.t, err, cause)
	require.Equal(j.t, before, store.snapshot())
}

func TestPrunedLogIsRefusedWhileThereIsEvidence(t *testing.T) {
	const commits = 70
	j, sound := newJob(t, 1), newMemory()
	j.options.PartitionBy = export.ByDate
	j.grow(sound, commits-1)
	random := rand.New(rand.NewPCG(13, 13))
	for range 300 {
		store := sound.clone()
		from := random.IntN(commits)
		until := min(from+1+random.IntN(commits), commits)
		witness := max(from+random.IntN(until-from), 1)
		// Of all that the stretch has left, one thing stays.
		kept := []string{filesOf(witness), marker("copied", witness), marker("published", witness)}[random.IntN(3)]
		if until < commits {
			kept = commitName(until + random.IntN(commits-until))
		}
		store.prune(from, commits)
		for number := from; number < commits; number++ {
			store.deleteWith(filesOf(number))
		}
		for name, data := range sound.byName {
			if strings.Contains(name, kept) {
				store.byName[name] = data
			}
		}
		j.requireDamaged(store, commitName(from)+" is missing")
	}

	store := sound.clone()
	store.prune(20, 60)
	j.requireDamaged(store, commitName(20)+" is missing, as are the commits after it up to 59")
}

func TestDeadLettersAndMovedFilesAreEvidence(t *testing.T) {
	j, store := newJob(t, 1).decoding("n INT, text STRING", converter.Skip), newMemory()
	j.grow(store, 2)
	moved := store.clone()
	compact(t, moved)
	moved.prune(2, 3)
	j.requireDamaged(moved, "it has compacted/"+filesOf(2))

	j.ProduceValues(j.topic, 0, "{")
	j.mustRun(store)
	store.prune(3, 4)
	j.requireDamaged(store, "it has _karrow/rejected/"+filesOf(3))
	store.prune(0, 3)
	store.deleteWith(".parquet")
	j.requireDamaged(store, commitName(0)+" is missing")
}

func TestEndOfAWindowIsEvidence(t *testing.T) {
	j, sound := newJob(t, 1).bounded(), newMemory()
	j.fill(5)
	j.mustRun(sound)
	for kept, deleted := range map[string]string{"_SUCCESS": "manifest.json", "_karrow/manifest.json": "_SUCCESS"} {
		for _, from := range []int{1, 2} {
			store := sound.clone()
			store.prune(from, 3)
			store.deleteWith(deleted, ".parquet")
			j.requireDamaged(store, "it has "+kept+", but "+commitName(from)+" is missing")
		}
	}
}

// An earlier release went on after such a deletion, and doubled the rows.
func TestCommitThatWasMadeAnewIsRefused(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.grow(store, 2)
	first, name := store.snapshot(), testexport.Files(t, store)[1]
	store.prune(2, 3)
	store.deleteWith(name)
	for _, later := range []int{1, 40} {
		j.grow(store, later)
		doubled := store.clone()
		doubled.byName[name] = first[name]
		j.requireDamaged(doubled, name+" is not of "+commitName(2))
	}

	store.byName[marker("copied", 40)] = first[marker("copied", 2)]
	j.requireDamaged(store, "does not hold the token of "+commitName(40))
}

func TestWhatUsersMayDoIsNoDamage(t *testing.T) {
	j, store, inner := newJob(t, 1), newMemory(), newMemory()
	j.grow(store, 4)
	store.deleteWith(filesOf(2), filesOf(4))
	compact(t, store)
	j.grow(inner, 6)
	for name, data := range inner.byName {
		store.byName["another/export/"+name] = data
	}
	for _, name := range []string{
		"_SUCCESS", "part-00099-0e9f3c1a-7b1d-4c55-9d0e-5a4f6b7c8d9e-c000.snappy.parquet", // as Spark compacts
		"part-0000000099-merged.parquet", "_karrow/log/.DS_Store", "_karrow/published/",
	} {
		require.NoError(t, testexport.Put(t, store, name, "theirs"))
	}
	assert.EqualValues(t, 6, j.mustRun(store).Rows)
}

// A listing is no snapshot: it may miss a commit, and yet show what came after it.
func TestCommitsThatAListingMissedAreNoHole(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.grow(store, 5)
	whole := store.snapshot()
	store.prune(2, 4)
	store.prune(5, 6)
	j.fill(1)
	j.mustRun(store.with(func(call, name string, effect func() error) error {
		err := effect()
		if call == "list" && name == "" {
			store.byName = whole
		}
		return err
	}))
	requireOnce(t, store, 6)
}

func TestDestinationIsListedOnceARun(t *testing.T) {
	j, store := newJob(t, 1).sized(4<<10), newMemory()
	j.fill(1000)
	var listings atomic.Int64
	j.mustRun(store.with(func(call, name string, effect func() error) error {
		if call == "list" && name != "_karrow/staging/" {
			listings.Add(1)
		}
		return effect()
	}))
	require.Contains(t, store.snapshot(), commitName(3))
	assert.EqualValues(t, 1, listings.Load())
}

func TestLogPrunedUnderAWriterStopsIt(t *testing.T) {
	for _, pause := range []string{"_karrow/staging/", commitName(3)} {
		// The writer stalls after commit 2, and the log grows to 10 or more.
		for _, pruned := range [][2]int{{0, 8}, {2, 99}, {3, 4}, {3, 7}} {
			j, store := newJob(t, 1), newMemory()
			j.grow(store, 2)
			j.fill(1)
			paused, gate := store.gated(t, "create", pause)
			failure := make(chan error, 1)
			go func() { failure <- j.failure(paused) }()
			await(t, gate.reached)
			before := store.snapshot()
			j.grow(store, 8)
			maps.Copy(store.byName, before) // as if its staged file had landed after the sweep
			store.prune(pruned[0], pruned[1])
			gate.open()

			require.ErrorIs(t, await(t, failure), export.ErrDamaged, "%s %v", pause, pruned)
			require.ErrorIs(t, j.failure(store), export.ErrDamaged, "%s %v", pause, pruned)
			assert.Equal(t, testexport.FirstOffsets(11), testexport.Places(testexport.Rows(t, store)))
		}
	}
}

func TestClosedFolderOfAnotherJobIsPassedOver(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("no folder is closed to root, or by its mode on Windows")
	}
	j, root := newJob(t, 1), t.TempDir()
	j.grow(export.Dir(root), 1)
	for _, name := range []string{"_temporary", ".Trash-1000"} {
		require.NoError(t, os.Mkdir(filepath.Join(root, name), 0))
	}
	j.fill(1)
	assert.EqualValues(t, 1, j.mustRun(export.Dir(root)).Rows)

	// Readers would look into this one, so it may hold rows.
	require.NoError(t, os.Mkdir(filepath.Join(root, "compacted"), 0))
	assert.ErrorIs(t, j.failure(export.Dir(root)), os.ErrPermission)
}
