package export_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

var errStore = errors.New("the store is out of order")

// failing dies, as a process would, at the first call that matches.
func (m memory) failing(call, prefix string) memory {
	var dead atomic.Bool
	return m.with(func(c, name string, effect func() error) error {
		if c == call && strings.HasPrefix(name, prefix) || dead.Load() {
			dead.Store(true)
			return errStore
		}
		return effect()
	})
}

// fault is a way for one call to fail.
type fault struct {
	// takesEffect before it fails; delayed does so once the run has given up.
	takesEffect, delayed bool
	// fatal fails every later call too.
	fatal bool
}

// failingAt returns a store whose call of the given number fails, and a function
// to call after the run, which reports whether it came to that.
func (m memory) failingAt(number int64, f fault) (store memory, after func() bool) {
	var calls atomic.Int64
	late := func() error { return nil }
	store = m.with(func(_, _ string, effect func() error) error {
		switch call := calls.Add(1); {
		case call < number, call > number && !f.fatal:
			return effect()
		case call == number && f.takesEffect:
			_ = effect()
		case call == number && f.delayed:
			late = effect
		}
		return errStore
	})
	return store, func() bool {
		_ = late()
		return calls.Load() >= number
	}
}

func TestEachStoreCallFailsInTurn(t *testing.T) {
	for _, f := range []fault{{}, {takesEffect: true}, {fatal: true}, {takesEffect: true, fatal: true}, {delayed: true, fatal: true}} {
		for _, bounded := range []bool{true, false} {
			t.Run(fmt.Sprintf("%+v bounded=%v", f, bounded), func(t *testing.T) {
				t.Parallel()
				j := jobOn(t, testbroker.Fake(t).Broker, 2).decoding("n INT, text STRING", converter.Skip).sized(4 << 10)
				if j.options.PartitionBy = export.ByDate; bounded {
					j = j.bounded()
				}
				j.produce(0, 60, 25, every(time.Second))
				j.produce(1, 30, 25, every(time.Hour))
				// Some faults meet the files that an earlier crash has left to sweep up.
				crashed := newMemory()
				require.ErrorIs(t, j.failure(crashed.failing("create", "_karrow/log/00000000000000000001")), errStore)

				number := int64(1)
				for failed := true; failed; number++ {
					store := newMemory()
					if f.takesEffect {
						store.byName = crashed.snapshot()
					}
					faulty, after := store.failingAt(number, f)
					if err := j.failure(faulty); err != nil {
						require.ErrorIs(t, err, errStore)
					}
					failed = after()
					seen := testexport.Places(testexport.Rows(t, store))
					require.Len(t, slices.Compact(seen), len(seen), "call %d", number)
					if store.snapshot()["_SUCCESS"] != nil {
						requireOnce(t, store, 60, 30)
					}

					j.sized(5 << 10).mustRun(store)

					if requireOnce(t, store, 60, 30); bounded {
						require.EqualValues(t, 87, manifestOf(t, store).Rows)
					}
				}
				assert.Greater(t, number, int64(20))
			})
		}
	}
}

func TestRestartWithMoreRecordsAndOtherSizes(t *testing.T) {
	for _, death := range [][2]string{{"create", "_karrow/staging/"}, {"create", "_karrow/log/00000000000000000002"}, {"copy", ""}, {"delete", ""}} {
		j, store := newJob(t, 2).decoding("n INT, text STRING", converter.Skip), newMemory()
		j.produce(0, 200, 30, every(time.Second))
		require.ErrorIs(t, j.sized(4<<10).failure(store.failing(death[0], death[1])), errStore)
		j.fill(70, 40)
		j.sized(9 << 10).mustRun(store)
		requireOnce(t, store, 270, 40)
	}
}

func TestWriterThatWakesLateAddsNothing(t *testing.T) {
	for _, pause := range [][2]string{{"create", "_karrow/staging/"}, {"create", "_karrow/log/00000000000000000001"}, {"copy", ""}, {"delete", ""}} {
		j, store := newJob(t, 1), newMemory()
		j.fill(50)
		paused, gate := store.gated(t, pause[0], pause[1])
		finish := j.start(paused)
		await(t, gate.reached)

		j.fill(50)
		second := j.mustRun(store)
		published := testexport.Files(t, store)
		gate.open()

		assert.EqualValues(t, 100, finish().Rows+second.Rows)
		assert.Equal(t, published, testexport.Files(t, store))
		requireOnce(t, store, 100)
	}
}

// The second run deletes the first one's files and dies, so the positions alone would let the first commit.
func TestRevokedWriterCannotCommitDeletedFiles(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(50)
	paused, gate := store.gated(t, "create", "_karrow/log/00000000000000000001")
	finish := j.start(paused)
	await(t, gate.reached)

	require.ErrorIs(t, j.failure(store.failing("create", "_karrow/staging/")), errStore)
	require.Empty(t, testexport.Names(t, store, "_karrow/staging/"))
	gate.open()

	assert.EqualValues(t, 50, finish().Rows)
	requireOnce(t, store, 50)
}

func TestManyRunsAtOnce(t *testing.T) {
	j, store := newJob(t, 3).bounded(), export.Dir(t.TempDir())
	j.fill(200, 200, 200)
	var rows int64
	for _, finish := range []func() export.Summary{j.sized(8 << 10).start(store), j.sized(12 << 10).start(store), j.sized(16 << 10).start(store)} {
		rows += finish().Rows
	}
	requireOnce(t, store, 200, 200, 200)
	assert.Equal(t, []int64{600, 600}, []int64{rows, manifestOf(t, store).Rows})
}

func TestMissingFilesAreNotVouchedFor(t *testing.T) {
	j, store := newJob(t, 1).bounded(), newMemory()
	j.fill(10)
	err := j.failure(store.with(func(call, _ string, effect func() error) error {
		if call == "copy" {
			assert.NoError(t, store.Delete(t.Context(), testexport.Names(t, store, "_karrow/staging/")[0]))
		}
		return effect()
	}))
	require.ErrorIs(t, err, export.ErrDamaged)
	assert.ErrorContains(t, err, "its 10 rows are missing")

	require.ErrorIs(t, j.failure(store), export.ErrDamaged)
	assert.Empty(t, testexport.Names(t, store, "_SUCCESS"))
}

func TestUnusableTempDirIsAnError(t *testing.T) {
	j, store := newJob(t, 1).bounded(), newMemory()
	j.fill(10)
	j.options.TempDir = filepath.Join(t.TempDir(), "none")
	require.ErrorContains(t, j.failure(store), "temporary file")

	j.options.TempDir = t.TempDir()
	j.mustRun(store)
	requireOnce(t, store, 10)
	assert.Empty(t, testexport.Names(t, export.Dir(j.options.TempDir), ""))
}
