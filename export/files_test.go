package export_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

func footerOf(t *testing.T, store export.Store, name string) *file.Reader {
	t.Helper()
	reader, err := file.NewParquetReader(strings.NewReader(testexport.Text(t, store, name)))
	require.NoError(t, err)
	return reader
}

func TestFilesComeNearTheirSize(t *testing.T) {
	const size = 64 << 10
	j := newJob(t, 3)
	j.fill(2000, 2000, 2000)
	for _, codec := range []export.Compression{export.Snappy, export.Zstd, export.Gzip} {
		store := newMemory()
		j.options.Compression = codec
		j.sized(size).mustRun(store)

		requireOnce(t, store, 2000, 2000, 2000)
		files := testexport.Files(t, store)
		require.Greater(t, len(files), 3)
		for _, name := range files[:len(files)-1] {
			assert.InEpsilon(t, size, len(testexport.Text(t, store, name)), 0.3)
		}
		chunk, err := footerOf(t, store, files[0]).MetaData().RowGroup(0).ColumnChunk(0)
		require.NoError(t, err)
		assert.EqualValues(t, codec, strings.ToLower(chunk.Compression().String()))
	}
}

func TestEachFolderGetsOneFileWithinLittleMemory(t *testing.T) {
	const hours, perHour, partitions = 40, 20, 4
	for name, stamp := range map[string]func(int) time.Time{
		"in order":  every(time.Hour / perHour),
		"scrambled": func(i int) time.Time { return midnight.Add(time.Duration(i*7%hours) * time.Hour) },
	} {
		j, store := newJob(t, partitions), newMemory()
		j.options = export.Options{PartitionBy: export.ByHour, Memory: 256 << 10}
		for partition := range int32(partitions) {
			j.produce(partition, hours*perHour, 0, stamp)
		}
		j.mustRun(store)

		requireOnce(t, store, slices.Repeat([]int{hours * perHour}, partitions)...)
		folders := rowsByFolder(t, store)
		assert.Len(t, folders, hours, name)
		for folder, files := range folders {
			assert.Equal(t, []int{perHour * partitions}, files, "%s: %s", name, folder)
		}
		groups := 0
		for _, name := range testexport.Files(t, store) {
			groups += footerOf(t, store, name).NumRowGroups()
		}
		assert.Equal(t, name == "scrambled", groups > 2*hours, "%s: %d row groups", name, groups)
	}
}

// Commits come between days, so that none leaves a scrap in a folder.
func TestPartitionsAdvanceInTimeOrder(t *testing.T) {
	requireTimeOrder(t, newJob(t, 4))
}

func TestMarkersThatAnswerForEveryTimeDoNotUpsetTheOrder(t *testing.T) {
	j := newJob(t, 4)
	transaction := j.Begin()
	for partition := range int32(4) {
		transaction.Produce(j.topic, partition, testbroker.Record{Timestamp: midnight.UnixMilli()})
	}
	transaction.Abort()
	requireTimeOrder(t, j)
}

func requireTimeOrder(t *testing.T, j job) {
	t.Helper()
	const days, perDay, partitions = 20, 100, 4
	store := newMemory()
	j.options = export.Options{PartitionBy: export.ByDate, Memory: 128 << 10, FileSize: 56 << 10}
	for partition := range int32(partitions) {
		j.produce(partition, days*perDay, 0, every(24*time.Hour/perDay))
	}
	j.mustRun(store)

	assert.Equal(t, slices.Repeat([][]int{{perDay * partitions}}, days), slices.Collect(maps.Values(rowsByFolder(t, store))))
	assert.Greater(t, len(testexport.Names(t, store, "_karrow/log/")), 2)
}

func TestFoldersFollowTheZonesClock(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	j := newJob(t, 1)
	change := time.Date(2024, 10, 27, 1, 0, 0, 0, time.UTC) // 03:00 becomes 02:00
	j.stamp(0, change.Add(-3*time.Hour-time.Millisecond), change.Add(-3*time.Hour), change.Add(-time.Minute), change, change.Add(time.Hour), time.UnixMilli(0))

	store := newMemory()
	j.options = export.Options{PartitionBy: export.ByHour, Zone: berlin}
	j.mustRun(store)
	assert.Equal(t, map[string][]int{
		"date=2024-10-26/hour=23": {1}, "date=2024-10-27/hour=00": {1}, "date=2024-10-27/hour=02": {2},
		"date=2024-10-27/hour=03": {1}, "date=1970-01-01/hour=01": {1},
	}, rowsByFolder(t, store))

	store = newMemory()
	j.options = export.Options{PartitionBy: export.ByDate, Zone: time.FixedZone("west", -90*60)}
	j.mustRun(store)
	assert.Equal(t, map[string][]int{"date=2024-10-26": {4}, "date=2024-10-27": {1}, "date=1969-12-31": {1}}, rowsByFolder(t, store))
}

func TestRecordsWithoutTimestampGetHivesNullFolder(t *testing.T) {
	broker := testbroker.Fake(t)
	j, store := jobOn(t, broker.Broker, 1), newMemory()
	j.Produce(j.topic, 0, testbatch.Record{Timestamp: -1}, testbatch.Record{Timestamp: 5})
	j.options.PartitionBy = export.ByDate
	j.mustRun(store)
	assert.Equal(t, map[string][]int{"date=__HIVE_DEFAULT_PARTITION__": {1}, "date=1970-01-01": {1}}, rowsByFolder(t, store))
}

func TestAFoldersKeyIsLeftOutOfItsFiles(t *testing.T) {
	j := newJob(t, 1)
	other := j.Topic(1)
	j.query.Topics = offsetrange.Topics(j.topic, other)
	j.fill(2)
	j.Produce(other, 0, testbatch.Record{Timestamp: midnight.UnixMilli(), Value: []byte(`{"date":"its own"}`)})
	j.options.PartitionBy = export.ByTopic | export.ByDate

	for _, c := range []struct {
		convert converter.Options
		folder  string
		columns []string
	}{
		{converter.Options{}, "topic=%s/date=2024-03-01", []string{"key", "value", "partition", "offset", "timestamp", "timestampType"}},
		{converter.Options{Columns: []string{"offset"}}, "topic=%s/date=2024-03-01", []string{"offset"}},
		{
			converter.Options{Value: j.inferring().query.Convert.Value, Flatten: true, Columns: []string{"date", "kafka_topic"}},
			"kafka_topic=%s/kafka_date=2024-03-01", []string{"date"},
		},
	} {
		store := newMemory()
		j.query.Convert = c.convert
		j.mustRun(store)
		assert.Equal(t, map[string][]int{fmt.Sprintf(c.folder, j.topic): {2}, fmt.Sprintf(c.folder, other): {1}}, rowsByFolder(t, store))
		assert.ElementsMatch(t, c.columns, slices.Collect(maps.Keys(testexport.Rows(t, store)[0])))
	}

	store := newMemory()
	j.query.Convert = converter.Options{Columns: []string{"topic"}}
	require.ErrorContains(t, j.failure(store), "no columns")
	assert.Empty(t, store.snapshot())
}

func TestBadOptionsAreRefused(t *testing.T) {
	j := newJob(t, 1).bounded()
	for cause, options := range map[string]export.Options{
		"4 KiB to 4 GiB": {FileSize: 5 << 30}, "lz4": {Compression: "lz4"}, "folder key": {PartitionBy: 8},
		"cannot have an end": {Follow: true}, "64 KiB": {Memory: 1}, "negative": {Interval: -1},
	} {
		j.options = options
		err := j.failure(newMemory())
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
}
