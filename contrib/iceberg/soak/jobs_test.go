//go:build unix

package soak_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	arrow18 "github.com/apache/arrow-go/v18/arrow"
	array18 "github.com/apache/arrow-go/v18/arrow/array"
	memory18 "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/contrib/iceberg"
)

// job is a process that is killed and started again.
type job struct {
	name string
	// line is its command, and status the one that tells its positions.
	line, status []string
	// output gets its stdout.
	output string

	cmd    *exec.Cmd
	stderr bytes.Buffer
	ended  chan error
}

func (j *job) start(t *testing.T) {
	t.Helper()
	out, err := os.OpenFile(j.output, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer out.Close()
	j.stderr.Reset()
	j.cmd, j.ended = exec.CommandContext(t.Context(), j.line[0], j.line[1:]...), make(chan error, 1)
	j.cmd.Stdout, j.cmd.Stderr = out, &j.stderr
	require.NoError(t, j.cmd.Start())
	go func() { j.ended <- j.cmd.Wait() }()
}

// kill demands that the job has not ended by itself.
func (j *job) kill(t *testing.T) {
	t.Helper()
	_ = j.cmd.Process.Kill() // Its state tells.
	<-j.ended
	require.Equal(t, -1, j.cmd.ProcessState.ExitCode(), "%s: %s", j.name, &j.stderr)
}

type standing struct {
	Topic               string
	Partition           int32
	Position, Lag, Lost int64
}

// standings is empty if the job has committed nothing yet, or the cluster is away.
func (j *job) standings(t *testing.T) (all []standing) {
	t.Helper()
	output, _ := exec.CommandContext(t.Context(), j.status[0], append(j.status[1:], "--format", "jsonl")...).Output()
	for line := range bytes.Lines(output) {
		var s standing
		require.NoError(t, json.Unmarshal(line, &s))
		all = append(all, s)
	}
	return all
}

func build(t *testing.T, dir string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(dir))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-C", dir, "-o", path, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}

// rowsIn passes over the lines that a kill has cut.
func rowsIn(jsonl []byte) (rows []row) {
	for line := range bytes.Lines(jsonl) {
		var r row
		if json.Unmarshal(line, &r) == nil {
			rows = append(rows, r)
		}
	}
	return rows
}

func rowsWrittenBy(t *testing.T, jobs ...*job) (rows []row) {
	t.Helper()
	for _, j := range jobs {
		text, err := os.ReadFile(j.output)
		require.NoError(t, err)
		rows = append(rows, rowsIn(text)...)
	}
	return rows
}

func rowsOfTable(t *testing.T, data arrow18.Table) []row {
	t.Helper()
	var lines bytes.Buffer
	for batches := array18.NewTableReader(data, 0); batches.Next(); {
		require.NoError(t, array18.RecordToJSON(batches.RecordBatch(), &lines))
	}
	return rowsIn(lines.Bytes())
}

func rowsOfExport(t *testing.T, dir string) (rows []row) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*", "*.parquet"))
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		data, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory18.DefaultAllocator)
		require.NoError(t, err, name)
		rows = append(rows, rowsOfTable(t, data)...)
	}
	return rows
}

func rowsOfIceberg(t *testing.T, dir, name string) []row {
	t.Helper()
	tables, err := iceberg.OpenCatalog(t.Context(), iceberg.Config{Warehouse: dir})
	require.NoError(t, err)
	defer tables.Close()
	loaded, err := tables.LoadTable(t.Context(), []string{"soak", name})
	require.NoError(t, err)
	data, err := loaded.Scan(table.WithSelectedFields("kafka_partition", "kafka_offset", "id")).ToArrowTable(t.Context())
	require.NoError(t, err)
	return rowsOfTable(t, data)
}
