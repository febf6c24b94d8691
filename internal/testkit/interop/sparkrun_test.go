package interop_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/offsetrange"
)

type options = map[string]string

// sparkJob is a batch query or, with a checkpoint, an available-now stream.
type sparkJob struct {
	Options    options `json:"options"`
	Conf       options `json:"conf"`
	Checkpoint string  `json:"checkpoint"`
	// CrashInBatch fails the sink once it has this many batches, before the last is committed.
	CrashInBatch     int    `json:"crashInBatch"`
	SourceName       string `json:"sourceName"`
	TwoSources       bool   `json:"twoSources"`
	BesideRateSource bool   `json:"besideRateSource"`
}

type sparkOutcome struct {
	Columns []string
	Batches [][]sparkRow
	Error   string
}

type sparkRow struct {
	row
	// Task tells the ranges of a batch apart.
	Task int
}

// row has every column. Null and empty are distinct in each.
type row struct {
	Key, Value    []byte
	Topic         string
	Partition     int32
	Offset        int64
	Micros        int64 `json:"timestamp"`
	TimestampType int32
	Headers       []header
}

type header struct {
	Key   string
	Value []byte
}

// runSpark runs all the jobs in one JVM, which takes far longer to start than a job does to run.
func runSpark(t *testing.T, jobs []sparkJob) (outcomes []sparkOutcome) {
	t.Helper()
	jars, err := pyenv.SparkKafkaJars(t.Context())
	require.NoError(t, err)
	script, err := filepath.Abs("testdata/spark_jobs.py")
	require.NoError(t, err)
	dir := t.TempDir()
	in, out := filepath.Join(dir, "jobs.json"), filepath.Join(dir, "outcomes.json")
	data, err := json.Marshal(jobs)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(in, data, 0o600))

	cmd := pyenv.Command(t, append([]string{script, in, out}, jars...)...)
	cmd.Dir, cmd.WaitDelay = dir, 30*time.Second
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+cmd.Path)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)

	data, err = os.ReadFile(out)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &outcomes))
	require.Len(t, outcomes, len(jobs))
	return outcomes
}

func sorted(rows []row) []row {
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return rows
}

func rowsOfSpark(batches ...[]sparkRow) (rows []row) {
	for _, r := range slices.Concat(batches...) {
		rows = append(rows, r.row)
	}
	return sorted(rows)
}

// rangesOfSpark gives what each task read. On a topic without holes, that is its range.
func rangesOfSpark(rows []sparkRow) (ranges []string) {
	tasks := map[int][]sparkRow{}
	for _, r := range rows {
		tasks[r.Task] = append(tasks[r.Task], r)
	}
	for _, read := range tasks {
		ranges = append(ranges, fmt.Sprintf("%s-%d [%d, %d)", read[0].Topic, read[0].Partition, read[0].Offset, read[len(read)-1].Offset+1))
	}
	return ranges
}

func describe(ranges []offsetrange.Range) (described []string) {
	for _, r := range ranges {
		described = append(described, r.String())
	}
	return described
}

func rowsOf(reader array.RecordReader) (rows []row, err error) {
	for reader.Next() {
		record := reader.Record()
		for i := range int(record.NumRows()) {
			r := row{
				Key:           bytesAt(record.Column(0), i),
				Value:         bytesAt(record.Column(1), i),
				Topic:         record.Column(2).(*array.String).Value(i),
				Partition:     record.Column(3).(*array.Int32).Value(i),
				Offset:        record.Column(4).(*array.Int64).Value(i),
				Micros:        int64(record.Column(5).(*array.Timestamp).Value(i)),
				TimestampType: record.Column(6).(*array.Int32).Value(i),
			}
			if record.NumCols() > 7 {
				r.Headers = headersAt(record.Column(7).(*array.List), i)
			}
			rows = append(rows, r)
		}
	}
	return sorted(rows), reader.Err()
}

func bytesAt(column arrow.Array, i int) []byte {
	if column.IsNull(i) {
		return nil
	}
	return append([]byte{}, column.(*array.Binary).Value(i)...)
}

func headersAt(column *array.List, i int) []header {
	if column.IsNull(i) {
		return nil
	}
	headers, fields := []header{}, column.ListValues().(*array.Struct)
	for at, end := column.ValueOffsets(i); at < end; at++ {
		headers = append(headers, header{fields.Field(0).(*array.String).Value(int(at)), bytesAt(fields.Field(1), int(at))})
	}
	return headers
}
