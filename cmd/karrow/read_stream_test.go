package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
)

func TestCheckpointReadsWhatIsNew(t *testing.T) {
	topic, dir := newTopic(t, 1), filepath.Join(t.TempDir(), "new", "state")
	topic.Fill(topic.name, 0, 5, 5)
	read := func(flags ...string) []int64 {
		return offsetsOf(t, topic.read(append(flags, "--checkpoint", dir)...).ok(t))
	}

	assert.Equal(t, []int64{2, 3, 4}, read("--from", "2", "--max-offsets", "2"))
	assert.Empty(t, read())
	topic.Fill(topic.name, 0, 2, 2)
	assert.Equal(t, []int64{5, 6}, read("--from", "earliest"), "stored positions beat --from")
}

func TestMicroBatchesMakeOneOutput(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 5, 5)
	read := func(dir, format string) string {
		return topic.read("--checkpoint", dir, "--max-offsets", "2", "--columns", "offset", "--format", format).ok(t)
	}
	arrowRows := func(content string) (rows int64) {
		records, err := ipc.NewReader(strings.NewReader(content))
		require.NoError(t, err)
		defer records.Release()
		for records.Next() {
			rows += records.Record().NumRows()
		}
		require.NoError(t, records.Err())
		return rows
	}

	assert.Equal(t, "offset\n0\n1\n2\n3\n4\n", read(t.TempDir(), "csv"))
	dir := t.TempDir()
	assert.EqualValues(t, 5, arrowRows(read(dir, "arrow")))
	assert.Zero(t, arrowRows(read(dir, "arrow")), "with nothing new, the output is still valid")
	assert.Equal(t, "offset\n", read(dir, "csv"))
}

func TestFollowStopsAtTheLimit(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 5, 5)
	assert.Equal(t, []int64{0, 1, 2}, offsetsOf(t, topic.read("--follow", "--trigger", "1ms", "--max-offsets", "2", "-n", "3").ok(t)))
}

func TestStreamStoppedByLossGoesOnWhenAllowed(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.Fill(topic.name, 0, 2, 2)
	topic.read("--checkpoint", dir).ok(t)
	topic.Fill(topic.name, 0, 4, 1)
	topic.DeleteRecords(topic.name, 0, 5)

	topic.read("--checkpoint", dir).fails(t, exitDataLoss, "[2, 5)")
	tolerant := topic.read("--checkpoint", dir, "--fail-on-data-loss=false")
	tolerant.warns(t, "[2, 5)")
	assert.Equal(t, []int64{5}, offsetsOf(t, tolerant.stdout))
	assert.Empty(t, topic.read("--checkpoint", dir).ok(t))
}

func TestBadRecordIsNotCommittedPast(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.ProduceValues(topic.name, 0, "text", "\xff")
	topic.read("--checkpoint", dir, "--max-offsets", "1", "--value", "string").fails(t, exitBadRecord, "offset 1")
	assert.Equal(t, []int64{1}, offsetsOf(t, topic.read("--checkpoint", dir).ok(t)))
}

func TestUnusableCheckpoint(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	held, err := batch.OpenCheckpointDir(dir)
	require.NoError(t, err)
	topic.read("--checkpoint", dir).fails(t, exitFailure, "in use")
	require.NoError(t, held.Close())

	require.NoError(t, os.WriteFile(filepath.Join(dir, "karrow-checkpoint.json"), []byte("{"), 0o600))
	topic.read("--checkpoint", dir).fails(t, exitFailure, "damaged")
}

// The port is closed, so each of these is found before connecting.
func TestStreamUsageMistakes(t *testing.T) {
	broker, dir := closedPort(t), t.TempDir()
	for cause, flags := range map[string][]string{
		"--trigger needs --follow":                 {"--trigger", "1s", "--checkpoint", dir},
		"--trigger must not":                       {"--follow", "--trigger=-1s"},
		"needs --follow, --checkpoint or":          {"--max-offsets", "5"},
		"--max-offsets must be":                    {"--follow", "--max-offsets", "0"},
		"--checkpoint cannot be used with --limit": {"--checkpoint", dir, "-n", "1"},
		"--follow cannot be used with --until":     {"--follow", "--until", "latest"},
		"redirect stdout, or use karrow export":    {"--checkpoint", dir, "-o", filepath.Join(dir, "out.jsonl")},
		"until it ends: use karrow export":         {"--follow", "--format", "parquet"},
		"path is empty":                            {"--checkpoint", ""},
	} {
		r := karrow(t, append([]string{"read", "-b", broker, "-t", "orders"}, flags...)...)
		r.fails(t, exitUsage, cause)
		assert.Empty(t, r.stdout)
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}
