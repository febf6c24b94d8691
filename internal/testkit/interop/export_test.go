package interop_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestPlainReadersSeeAnExportAsOneTable(t *testing.T) {
	t.Parallel()
	broker := testbroker.Real(t)
	topic, lake := broker.Topic(1, "retention.ms=-1"), t.TempDir()
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), Headers: true, OnBadRecord: converter.Skip}

	// Each run has its own codec, hour and fields. The first has seen no type yet.
	for run, values := range [][][]byte{
		{nil},
		{[]byte(`{"name":"","x":1.5}`), []byte(`{"name":"é","x":NaN}`), []byte(`{"name":`)},
		{[]byte(`{"name":"z","x":-2.5,"tags":["a",null],"at":"2024-03-01T12:00:00Z"}`)},
	} {
		for _, value := range values {
			broker.Produce(topic, 0, testbroker.Record{Timestamp: time.Date(2024, 3, 1, 8+run, 0, 0, 0, time.UTC).UnixMilli(), Value: value})
		}
		_, err := export.Run(t.Context(), source, query, export.Dir(lake), export.Options{
			PartitionBy: export.ByTopic | export.ByHour, Compression: []export.Compression{export.Gzip, export.Zstd, export.Snappy}[run],
		})
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(filepath.Join(lake, "_karrow", "staging", "crashed-1.staged"), []byte("PAR1 and no more"), 0o600))

	script, err := filepath.Abs("testdata/read_export.py")
	require.NoError(t, err)
	cmd := pyenv.Command(t, script, lake, widenedLake(t, broker, source), "answers.json")
	cmd.Dir, cmd.WaitDelay = t.TempDir(), 30*time.Second
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+cmd.Path)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	text, err := os.ReadFile(filepath.Join(cmd.Dir, "answers.json"))
	require.NoError(t, err)
	var answers map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &answers))

	for _, reader := range []string{"duckdb", "pyarrow", "spark"} {
		nanAbove := "[2]" // SQL engines sort NaN last
		if reader == "pyarrow" {
			nanAbove = "[]"
		}
		assert.JSONEq(t, fmt.Sprintf(`{
			"rows": [
				[0, %[1]q, "2024-03-01", 8, null, null], [1, %[1]q, "2024-03-01", 9, "", null],
				[2, %[1]q, "2024-03-01", 9, "é", null], [4, %[1]q, "2024-03-01", 10, "z", ["a", null]]],
			"empty name": [1], "name after z": [2], "x above 100": %s, "stamped 10:00": [4]
		}`, topic, nanAbove), string(answers[reader]), reader)
	}
	assert.JSONEq(t, "[0, 1, 2, 4]", string(answers["polars"]))
	const rows = `[["../größe 100%=x", 19.99, "18446744073709551615"], ["../größe 100%=x", 20, "1"], ["007", 1, "2"], ["007", 2.5, "3"]]`
	assert.JSONEq(t, fmt.Sprintf(`{"duckdb": %s, "pyarrow": %[1]s, "polars": %[1]s, "spark": %[1]s,
		"page index": true, "field IDs": true, "type of mixed": "JSON"}`, rows), string(answers["widened"]))
}

// widenedLake has folders by awkward text, and two commits, of which the second has wider numbers.
func widenedLake(t *testing.T, broker *testbroker.Broker, source *batch.Source) string {
	t.Helper()
	topic, lake := broker.Topic(1), t.TempDir()
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), Flatten: true}
	for _, values := range [][]string{
		{`{"shop":"../größe 100%=x","price":20,"big":1,"mixed":1}`, `{"shop":"007","price":1,"big":2,"mixed":[]}`},
		{`{"shop":"../größe 100%=x","price":19.99,"big":18446744073709551615}`, `{"shop":"007","price":2.5,"big":3}`},
	} {
		broker.ProduceValues(topic, 0, values...)
		_, err := export.Run(t.Context(), source, query, export.Dir(lake), export.Options{PartitionKeys: []string{"shop"}})
		require.NoError(t, err)
	}
	return lake
}
