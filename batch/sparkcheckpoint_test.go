package batch_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

type files = map[string]string

// writeFiles puts the topic's name in place of TOPIC.
func writeFiles(t *testing.T, dir, topic string, contents files) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range contents {
		tree[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "TOPIC", topic))}
	}
	require.NoError(t, os.CopyFS(dir, tree))
	return dir
}

func sparkFilesIn(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, "karrow-") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(data)
		return err
	}))
	return found
}

// continueIn opens an available-now stream. Its own start must never be used.
func continueIn(t *testing.T, source *batch.Source, query batch.Query, path string) (*batch.Stream, *batch.CheckpointDir, error) {
	t.Helper()
	dir := openDir(t, path)
	query.From = offsetrange.AtLatest()
	stream, err := source.Stream(t.Context(), query, batch.StreamOptions{Checkpoint: dir, AvailableNow: true})
	if err == nil {
		t.Cleanup(stream.Close)
	}
	return stream, dir, err
}

// Spark 4.3 wrote the fixtures, and writes them anew with
//
//	go run ./internal/tools/withkafka go test ./internal/testkit/interop -run TestSpark -update
func TestCheckpointsWrittenBySparkAreContinued(t *testing.T) {
	const topic = "karrow-spark-orders"
	broker := testbroker.Fake(t)
	broker.CreateTopic(topic, 3)
	written := testrows.Set{}
	for partition, count := range []int{25, 11, 1} { // four more than Spark saw
		written[tp(topic, int32(partition))] = broker.Fill(topic, int32(partition), count, 5)
	}
	source := openSource(t, broker.Config())

	for name, want := range map[string]struct {
		id          int64
		replayed    bool
		from, until [3]int64
	}{
		"committed":          {3, false, [3]int64{21, 11, 1}, [3]int64{25, 11, 1}},
		"from-latest":        {1, false, [3]int64{21, 11, 1}, [3]int64{25, 11, 1}},
		"uncommitted":        {1, true, [3]int64{9, 4, 1}, [3]int64{16, 8, 1}},
		"first-uncommitted":  {0, true, [3]int64{2, 0, 0}, [3]int64{9, 4, 1}},
		"named-source":       {0, true, [3]int64{2, 0, 0}, [3]int64{9, 4, 1}},
		"beside-rate-source": {0, true, [3]int64{2, 0, 0}, [3]int64{9, 4, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			original := sparkFilesIn(t, filepath.Join("testdata", "spark", name))
			path := writeFiles(t, t.TempDir(), topic, original)
			first, rest := testrows.Set{}, testrows.Set{}
			for partition, records := range written {
				from, until := want.from[partition.Partition], want.until[partition.Partition]
				first[partition], rest[partition] = records[from:until], records[until:]
			}

			stream, dir, err := continueIn(t, source, whole(topic), path)
			require.NoError(t, err)
			mb, rows := commitNext(t, stream)
			assert.Equal(t, want.id, mb.ID)
			assert.Equal(t, want.replayed, mb.Replayed)
			testrows.RequireSet(t, first, rows)
			require.NoError(t, dir.Close())

			stream, _, err = continueIn(t, source, whole(topic), path)
			require.NoError(t, err)
			rows, _, _ = drainAvailable(t, stream)
			testrows.RequireSet(t, rest, rows)
			assert.Equal(t, original, sparkFilesIn(t, path))
		})
	}

	path := writeFiles(t, t.TempDir(), topic, sparkFilesIn(t, filepath.Join("testdata", "spark", "two-sources")))
	_, _, err := continueIn(t, source, whole(topic), path)
	assert.ErrorIs(t, err, batch.ErrCheckpointAmbiguous)
}

const (
	at2, at5, at7 = `{"TOPIC":{"0":2}}`, `{"TOPIC":{"0":5}}`, `{"TOPIC":{"0":7}}`

	logV1, logV2 = "v1\n{\"batchWatermarkMs\":0,\"batchTimestampMs\":1568508285207}\n", "v2\n{}\n"
	initialV1    = "\x00v1\n"
	commitV1     = "v1\n{\"nextBatchWatermarkMs\":0}"
)

func TestEveryFormOfSparkCheckpoint(t *testing.T) {
	broker := testbroker.New(t)
	topic, written := fill(broker, 10)
	source := openSource(t, broker.Config())
	for name, c := range map[string]struct {
		id, from, until int64
		files           files
	}{
		"only initial offsets": {0, 2, 10, files{"metadata": `{"id":"x"}`, "sources/0/0": initialV1 + at2}},
		"Spark 2.1.0":          {0, 2, 5, files{"sources/0/0": "\x00" + at2, "offsets/0": "v1\n\n" + at5}},
		"commit without JSON":  {1, 5, 10, files{"offsets/0": logV1 + at5, "commits/0": "v1"}},
		"newer commit":         {1, 5, 10, files{"offsets/0": logV1 + at5, "commits/0": "v3\n{\"sinkMetadataMap\":{}}"}},
		"numbers, not names":   {10, 5, 7, files{"offsets/9": logV1 + at5, "commits/9": commitV1, "offsets/10": logV1 + at7}},
		"commits removed":      {10, 5, 7, files{"offsets/9": logV1 + at5, "offsets/10": logV1 + at7}},
		"drafts and checksums": {1, 5, 10, files{"offsets/0": logV1 + at5, "commits/0": commitV1, "offsets/.1.x.tmp": logV1 + at7, "offsets/0.crc": ""}},
		"asynchronous log":     {8, 5, 7, files{"offsets/3": logV1 + at5, "commits/3": commitV1, "offsets/8": logV1 + at7}},
		"no data yet":          {1, 2, 10, files{"sources/1/0": initialV1 + at2, "offsets/0": logV1 + "3\n-", "commits/0": commitV1}},
		"first data":           {1, 2, 5, files{"sources/0/0": initialV1 + at2, "offsets/0": logV1 + "-\n3", "offsets/1": logV1 + at5 + "\n4"}},
		"beside an idle source": {1, 5, 10, files{
			"sources/0/0": "v1\n{\"path\":\"file:/a\"}", "offsets/0": logV1 + "{\"logOffset\":0}\n-\n" + at5, "commits/0": commitV1,
		}},
		"sources by name":    {4, 5, 7, files{"offsets/3": logV2 + "ticks:3\nin:" + at5, "offsets/4": logV2 + "in:" + at7 + "\nticks:-"}},
		"no topic had begun": {1, 0, 5, files{"offsets/0": logV1 + "{}", "commits/0": commitV1, "offsets/1": logV1 + at5}},
		"saved by an editor": {0, 2, 5, files{"sources/0/0": "\x00v1\r\n" + at2 + "\r\n", "offsets/0": "\ufeffv1 \r\n\r\n" + at5 + "\r\n\r\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			stream, _, err := continueIn(t, source, whole(topic), writeFiles(t, t.TempDir(), topic, c.files))
			require.NoError(t, err)
			mb, rows := commitNext(t, stream)
			assert.Equal(t, c.id, mb.ID)
			testrows.RequireSet(t, testrows.Set{tp(topic, 0): written[tp(topic, 0)][c.from:c.until]}, rows)
		})
	}
}

func TestUnusableSparkCheckpointIsNeverAFreshStart(t *testing.T) {
	for want, cases := range map[error]map[string]files{
		batch.ErrCheckpointDamaged: {
			"metadata is there":          {"metadata": `{"id":"x"}`},
			"offsets/0 starts with":      {"offsets/0": ""},
			"offsets/0 ends before":      {"offsets/0": logV1, "sources/0/0": initialV1 + at2},
			"no valid offsets on line 3": {"offsets/0": logV1 + at2, "commits/0": commitV1, "offsets/1": logV1 + at5[:9]},
			"no valid offsets on line 4": {"offsets/0": logV2 + "a:" + at2 + "\na:" + at5},
			"no valid offset for a-0":    {"offsets/0": logV1 + `{"a":{"0":null}}`, "commits/0": commitV1},
			"no valid offset for a-1":    {"sources/0/0": initialV1 + `{"a":{"1":-2}}`},
			"not the offsets of a Kafka": {"offsets/0": logV1 + `{"logOffset":3}`, "commits/0": commitV1},
			`offsets/0 has "null"`:       {"offsets/0": logV1 + "null", "commits/0": commitV1, "sources/0/0": initialV1 + at2},
			"sources/0/0 is missing":     {"offsets/0": logV1 + at5},
			`sources/0/0 has ""`:         {"sources/0/0": ""},
			"offsets/4 is missing":       {"offsets/5": logV1 + at5, "sources/0/0": initialV1 + at2},
			"offsets/3 is missing":       {"offsets/2": logV1 + at2, "commits/3": commitV1, "offsets/4": logV1 + at7},
			"offsets/1 is missing, but":  {"offsets/0": logV1 + at5, "commits/1": commitV1},
			`offsets/0 lacks source "1"`: {"offsets/0": logV1 + "3", "offsets/1": logV1 + "4\n" + at5},
		},
		batch.ErrCheckpointTooNew: {
			"offsets/0 has format v3":       {"offsets/0": "v3\n{}\n" + at5, "commits/0": commitV1},
			"sources/0/0 has format v99999": {"sources/0/0": "\x00v99999\n" + at2},
			"sources/0/0 has format v2":     {"sources/0/0": "\x00v2\n" + at2, "offsets/0": logV1 + at5},
		},
		batch.ErrCheckpointAmbiguous: {
			`["0" "1"]`:          {"offsets/0": logV1 + at2 + "\n" + at5, "commits/0": commitV1},
			`["a" "b"]`:          {"offsets/0": logV2 + "a:" + at2 + "\nb:-", "commits/0": commitV1, "sources/b/0": initialV1 + at5},
			`subdirectory "job"`: {"job/offsets/0": logV1 + at5},
		},
	} {
		for cause, contents := range cases {
			_, err := openDir(t, writeFiles(t, t.TempDir(), "a", contents)).Load(t.Context())
			assert.ErrorIs(t, err, want, cause)
			assert.ErrorContains(t, err, cause)
		}
	}
	_, err := batch.OpenCheckpointDir("dbfs:/checkpoints/job")
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
}

func TestLossInSparksLastBatchFollowsFailOnDataLoss(t *testing.T) {
	broker := testbroker.New(t)
	topic, _ := fill(broker, 10, 10)
	broker.DeleteRecords(topic, 1, 3)
	source := openSource(t, broker.Config())
	for name, c := range map[string]struct {
		start string
		gap   offsetrange.Gap
	}{
		"topic deleted":  {`{"TOPIC":{"0":2,"1":4},"gone":{"0":6}}`, gapIn("gone", 6, offsetrange.Latest, offsetrange.PartitionDeleted)},
		"log shrank":     {`{"TOPIC":{"0":9,"1":4}}`, gapIn(topic, 5, 9, offsetrange.PastLogEnd)},
		"late partition": {at2, offsetrange.Gap{TopicPartition: tp(topic, 1), Until: 3, Cause: offsetrange.RecordsDeleted}},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFiles(t, t.TempDir(), topic, files{"offsets/0": logV1 + c.start, "offsets/1": logV1 + `{"TOPIC":{"0":5,"1":5}}`})
			stream, dir, err := continueIn(t, source, whole(topic), path)
			if err == nil {
				mb, nextErr := stream.Next(t.Context())
				require.NoError(t, nextErr)
				_, err = testrows.Drain(mb)
			}
			assert.Equal(t, c.gap, lossIn(t, err))
			require.NoError(t, dir.Close())

			stream, _, err = continueIn(t, source, tolerant(whole(topic)), path)
			require.NoError(t, err)
			_, _, gaps := drainAvailable(t, stream)
			assert.Equal(t, []offsetrange.Gap{c.gap}, gaps)
		})
	}
}

func TestSparkRunningAgainAfterKarrowIsNoticed(t *testing.T) {
	broker := testbroker.New(t)
	topic, _ := fill(broker, 10)
	path := writeFiles(t, t.TempDir(), topic, files{"offsets/0": logV1 + at2, "commits/0": commitV1})
	stream, dir, err := continueIn(t, openSource(t, broker.Config()), whole(topic), path)
	require.NoError(t, err)
	commitNext(t, stream)
	saved, err := dir.Load(t.Context())
	require.NoError(t, err)

	writeFiles(t, path, topic, files{"offsets/1": logV1 + at5})
	_, err = dir.Load(t.Context())
	require.ErrorIs(t, err, batch.ErrCheckpointAmbiguous)

	require.NoError(t, os.RemoveAll(filepath.Join(path, "offsets")))
	chosen, err := dir.Load(t.Context())
	require.NoError(t, err)
	assert.Equal(t, saved, chosen)
}
