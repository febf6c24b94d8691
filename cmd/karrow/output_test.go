package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/arrio"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func oddRecords(t *testing.T) topicUnderTest {
	t.Helper()
	topic := newTopic(t, 1)
	topic.Produce(topic.name, 0,
		testbroker.Record{Timestamp: noon, Key: []byte("k"), Value: []byte(`a,"b"`), Headers: []testbatch.Header{{Key: "h", Value: []byte("v")}}},
		testbroker.Record{Timestamp: noon + 1, Key: []byte{}, Value: nil},
		testbroker.Record{Timestamp: noon + 2, Key: nil, Value: []byte("\x1b[2J")})
	return topic
}

func TestTextFormats(t *testing.T) {
	topic := oddRecords(t)
	read := func(flags ...string) string {
		return topic.read(append(flags, "--value", "string", "--columns", "key,value,offset,timestamp")...).ok(t)
	}

	assert.Equal(t, []string{
		`{"key":"aw==","value":"a,\"b\"","offset":0,"timestamp":"2024-03-01T12:00:00.000Z"}`,
		`{"key":"","value":null,"offset":1,"timestamp":"2024-03-01T12:00:00.001Z"}`,
		`{"key":null,"value":"\u001b[2J","offset":2,"timestamp":"2024-03-01T12:00:00.002Z"}`,
		``,
	}, strings.Split(read(), "\n"))
	assert.Equal(t, `key,value,offset,timestamp
aw==,"a,""b""",0,2024-03-01T12:00:00.000Z
"",,1,2024-03-01T12:00:00.001Z
,`+"\x1b"+`[2J,2,2024-03-01T12:00:00.002Z
`, read("--format", "csv"))
	assert.Equal(t, `key   value      offset  timestamp
────  ─────────  ──────  ────────────────────────
k     a,"b"           0  2024-03-01T12:00:00.000Z
""    NULL            1  2024-03-01T12:00:00.001Z
NULL  \u001b[2J       2  2024-03-01T12:00:00.002Z
`, read("--format", "table"))
}

func TestCSVSaysWhenItGuardsFormulas(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceValues(topic.name, 0, "=1+1")
	flags := []string{"--format", "csv", "--columns", "value", "--value", "string"}

	guarded := topic.read(flags...)
	guarded.warns(t, "--csv-verbatim")
	assert.Equal(t, "value\n\"'=1+1\"\n", guarded.stdout)
	assert.Equal(t, "value\n=1+1\n", topic.read(append(flags, "--csv-verbatim")...).ok(t))
}

// rowText collects records as JSON, by Arrow's own encoder.
type rowText struct{ strings.Builder }

func (r *rowText) Write(rec arrow.Record) error { return array.RecordToJSON(rec, &r.Builder) }

func textOf(t *testing.T, records arrio.Reader) string {
	t.Helper()
	var rows rowText
	_, err := arrio.Copy(&rows, records)
	require.NoError(t, err)
	return rows.String()
}

func parquetText(t *testing.T, content string) string {
	t.Helper()
	f, err := file.NewParquetReader(strings.NewReader(content))
	require.NoError(t, err)
	r, err := pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{BatchSize: 1000}, memory.DefaultAllocator)
	require.NoError(t, err)
	records, err := r.GetRecordReader(t.Context(), nil, nil)
	require.NoError(t, err)
	return textOf(t, records)
}

func TestBinaryFormatsReadBack(t *testing.T) {
	topic, dir := oddRecords(t), t.TempDir()
	want := fmt.Sprintf(`{"headers":[{"key":"h","value":"dg=="}],"key":"aw==","offset":0,"partition":0,"timestamp":"2024-03-01 12:00:00Z","timestampType":0,"topic":%[1]q,"value":"YSwiYiI="}
{"headers":null,"key":"","offset":1,"partition":0,"timestamp":"2024-03-01 12:00:00.001Z","timestampType":0,"topic":%[1]q,"value":null}
{"headers":null,"key":null,"offset":2,"partition":0,"timestamp":"2024-03-01 12:00:00.002Z","timestampType":0,"topic":%[1]q,"value":"G1sySg=="}
`, topic.name)
	written := func(name string) string {
		assert.Empty(t, topic.read("--headers", "-o", filepath.Join(dir, name)).ok(t))
		return contentOf(t, filepath.Join(dir, name))
	}

	stream, err := ipc.NewReader(strings.NewReader(topic.read("--headers", "--format", "arrow").ok(t)))
	require.NoError(t, err)
	assert.Equal(t, want, textOf(t, stream))

	arrowFile, err := ipc.NewFileReader(strings.NewReader(written("out.arrow")))
	require.NoError(t, err)
	assert.Equal(t, want, textOf(t, arrowFile))

	assert.Equal(t, want, parquetText(t, written("OUT.PARQUET")))
	assert.Equal(t, want, parquetText(t, topic.read("--headers", "--format", "parquet").ok(t)))
	assert.Empty(t, parquetText(t, topic.read("--format", "parquet", "--from", "3").ok(t)))

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}

// Many batches pass through recycled buffers, and through several row groups.
func TestLargeParquetHoldsEveryValue(t *testing.T) {
	const partitions, each = 3, 1500
	topic := newTopic(t, partitions)
	var want []string
	for partition := range int32(partitions) {
		var values []string
		for i := range each {
			value := strings.Repeat(fmt.Sprintf("%d-%04d,", partition, i), 150)
			want = append(want, `{"value":"`+value+`"}`)
			if values = append(values, value); len(values) == 500 {
				topic.ProduceValues(topic.name, partition, values...)
				values = nil
			}
		}
	}

	got := strings.Fields(parquetText(t, topic.read("--format", "parquet", "--columns", "value", "--value", "string", "--memory", "16MiB").ok(t)))

	slices.Sort(got)
	assert.True(t, slices.Equal(want, got), "%d rows of %d", len(got), len(want))
}

func TestDemo(t *testing.T) {
	t.Chdir(t.TempDir())

	r := karrow(t, "demo")

	require.Equal(t, exitDone, r.code, r.stderr)
	assert.Equal(t, 10, strings.Count(r.stdout, "customer-"))
	assert.Regexp(t, `\d\.\d\d +(EUR|GBP|CHF) +(CARD|TRANSFER|CASH) +20\d\d-`, r.stdout)
	assert.Equal(t, 3, strings.Count(r.stdout, `"parcels":{"kilograms":`))
	assert.Regexp(t, `(?s)exported 10,000 rows.*exported 0 rows.*\[0, 100\) are missing`, r.stderr)
	assert.Regexp(t, `1 +shipped`, r.stdout)
	assert.Equal(t, 10_000, strings.Count(parquetText(t, contentOf(t, "karrow-demo.parquet")), "customer-"))
}
