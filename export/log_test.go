package export_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

func commitName(number int) string { return fmt.Sprintf("_karrow/log/%020d.json", number) }

type storedCommit struct {
	Token string
	Job   map[string]string
}

func commitOf(t *testing.T, store export.Store, number int) storedCommit {
	t.Helper()
	var stored struct{ Commit storedCommit }
	require.NoError(t, json.Unmarshal([]byte(testexport.Text(t, store, commitName(number))), &stored))
	return stored.Commit
}

// firstFormat is a commit as version 1 of the stored format has it, which must be understood for good.
func (j job) firstFormat(number int, rest string) []byte {
	metadata, err := session.Of(j.source.Pool()).Client.Metadata(j.t.Context(), []string{j.topic})
	require.NoError(j.t, err)
	if number > 0 {
		rest += `,"parent":"0123456789abcdef01234567"`
	}
	body := fmt.Sprintf(`{"number":%d,"token":"0123456789abcdef01234567","job":{"cluster":%q,"from":"earliest",`+
		`"isolation":"read_committed","key":"raw","selection":"topics %s","value":"raw"},"positions":{%[3]q:{"0":{"offset":7}}}%s}`,
		number, metadata.ClusterID, j.topic, rest)
	return fmt.Appendf(nil, `{"karrowExport":1,"crc32":%d,"commit":%s}`, crc32.ChecksumIEEE([]byte(body)), body)
}

func TestFirstFormatIsUnderstood(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(8)
	store.byName[commitName(0)] = j.firstFormat(0,
		`,"deadLetters":[{"path":"_karrow/rejected/part.jsonl","staged":"_karrow/staging/abc-1.staged","rows":1,"bytes":12}]`)
	store.byName["_karrow/staging/abc-1.staged"] = []byte(`{"offset":6}`)

	j.mustRun(store)

	assert.Equal(t, []testexport.Place{{Offset: 6}}, testexport.Places(testexport.DeadLetters(t, store)))
	assert.Equal(t, []testexport.Place{{Offset: 7}}, testexport.Places(testexport.Rows(t, store)))
}

func TestStartAfterManyCommitsReadsFew(t *testing.T) {
	const commits = 100_000
	j, store := newJob(t, 1), newMemory()
	j.fill(8)
	reads := 0
	var counting sync.Mutex
	j.mustRun(store.with(func(call, name string, effect func() error) error {
		counting.Lock()
		defer counting.Unlock()
		var number int
		if _, err := fmt.Sscanf(name, "_karrow/log/%d.json", &number); err == nil {
			if reads++; number < commits { // made up on demand
				store.byName[name] = j.firstFormat(number, "")
			}
		}
		return effect()
	}))
	assert.Less(t, reads, 55)
	assert.Contains(t, testexport.Text(t, store, commitName(commits)), `"offset":8`)
}

func TestLogThatCannotBeTrustedIsRefused(t *testing.T) {
	j, sound := newJob(t, 1), newMemory()
	j.fill(5)
	j.mustRun(sound)
	head := sound.snapshot()[commitName(1)]
	for cause, c := range map[string]struct {
		number int
		data   []byte
		want   error
	}{
		"its format is 4":   {1, []byte(`{"karrowExport":4,"crc32":"none"}`), export.ErrTooNew},
		"checksum":          {1, bytes.Replace(head, []byte(`"offset":5`), []byte(`"offset":4`), 1), export.ErrDamaged},
		"unexpected end":    {1, head[:len(head)/2], export.ErrDamaged},
		"no format":         {1, []byte("{}"), export.ErrDamaged},
		"holds commit 1":    {2, head, export.ErrDamaged},
		"0.json is missing": {0, nil, export.ErrDamaged},
	} {
		store := newMemory()
		store.byName = sound.snapshot()
		store.byName[commitName(c.number)] = c.data
		if c.data == nil {
			delete(store.byName, commitName(c.number))
		}
		before := store.snapshot()
		err := j.failure(store)
		assert.ErrorIs(t, err, c.want)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorContains(t, err, cause)
		assert.Equal(t, before, store.snapshot())
	}
}

func TestHoleInTheLogIsRefused(t *testing.T) {
	j, sound := newJob(t, 1), newMemory()
	for range 8 {
		j.fill(1)
		j.mustRun(sound)
	}
	for _, deleted := range [][]string{
		{commitName(6)},
		{commitName(8)},
		{commitName(6), commitName(7), commitName(8)},
		{commitName(6), marker("copied", 6), marker("published", 6)},
		{commitName(6), commitName(7), marker("copied", 6), marker("published", 6)},
	} {
		store := newMemory()
		store.byName = sound.snapshot()
		for _, name := range deleted {
			delete(store.byName, name)
		}
		before := store.snapshot()
		err := j.failure(store)
		require.ErrorIs(t, err, export.ErrDamaged)
		assert.ErrorContains(t, err, deleted[0]+" is missing")
		assert.Equal(t, before, store.snapshot())
	}
}

func TestCommitsThatArriveDuringTheSearchAreNoHole(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.mustRun(store)
	paused, gate := store.gated(t, "read", marker("copied", 1))
	finish := j.start(paused)
	await(t, gate.reached)
	j.fill(5)
	j.mustRun(store)
	gate.open()
	assert.Zero(t, finish())
	requireOnce(t, store, 5)
}

func TestCommitOfAnotherLogIsRefused(t *testing.T) {
	j, ours, theirs := newJob(t, 1), newMemory(), newMemory()
	for range 2 {
		j.fill(1)
		j.mustRun(ours)
		j.mustRun(theirs)
	}
	ours.byName[commitName(1)] = theirs.byName[commitName(1)]
	delete(ours.byName, commitName(2))
	err := j.failure(ours)
	require.ErrorIs(t, err, export.ErrDamaged)
	assert.ErrorContains(t, err, "does not follow")
}
