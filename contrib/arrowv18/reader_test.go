package arrowv18_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/arrowv18"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	everyType = `b BOOLEAN, i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, f FLOAT, d DOUBLE, s STRING, j JSON,
		bytes BINARY, fixed BINARY(3), money DECIMAL(9,2), wide DECIMAL256(50,2), day DATE, clock TIME, local TIMESTAMP_NTZ,
		seen MAP<STRING, TIMESTAMP FORMAT 'epoch_millis'>, lines ARRAY<STRUCT<sku: STRING, sizes: ARRAY<INT>>>`
	everyValue = `{"b": true, "i8": 1, "i16": 2, "i32": 3, "i64": 4, "f": 0.5, "d": 1.5, "s": "é", "j": {"a": [1]},
		"bytes": "YQ==", "fixed": "YWJj", "money": 12.25, "wide": 7.5, "day": "2024-02-29", "clock": "10:11:12",
		"local": "2024-02-29T10:11:12", "seen": {"a": 1700000000000}, "lines": [{"sku": "x", "sizes": [1, null]}, null]}`
)

// read returns the rows of a topic with these values, two to a batch.
func read(t *testing.T, convert converter.Options, values ...string) *batch.Rows {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.ProduceValues(topic, 0, values...)
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert, query.BatchRows, query.Allocator = convert, 2, checkedAllocator(t)
	var err error
	query.Convert.Value, err = fromjson.New(ddl.MustParse(everyType), fromjson.Options{})
	require.NoError(t, err)

	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(source.Close)
	rows, err := source.Read(t.Context(), query)
	require.NoError(t, err)
	return rows
}

func TestReaderSharesDecodedBatches(t *testing.T) {
	for name, convert := range map[string]converter.Options{
		"nested": {Headers: true, OnBadRecord: converter.Skip},
		"flat":   {Flatten: true, OnBadRecord: converter.Keep},
	} {
		t.Run(name, func(t *testing.T) {
			rows := read(t, convert, "not JSON", everyValue, "{}", everyValue, everyValue)
			defer rows.Close()
			batches, err := arrowv18.Reader(rows)
			require.NoError(t, err)
			defer batches.Release()

			var kept []arrow.RecordBatch
			var want []string
			var count int64
			for batches.Next() {
				assertShared(t, rows.Record(), batches.RecordBatch())
				batches.RecordBatch().Retain()
				kept, want = append(kept, batches.RecordBatch()), append(want, asJSON(t, rows.Record()))
			}
			require.NoError(t, batches.Err())
			for i, record := range kept {
				assert.JSONEq(t, want[i], asJSON(t, record))
				count += record.NumRows()
				record.Release()
			}
			assert.Equal(t, 5-rows.Skipped(), count)
			assert.LessOrEqual(t, rows.Skipped(), int64(1))
		})
	}
}

func TestReaderPassesOnTheRowsBeforeAnErrorAndTheError(t *testing.T) {
	rows := read(t, converter.Options{Columns: []string{"offset", "value"}}, everyValue, "not JSON")
	defer rows.Close()
	batches, err := arrowv18.Reader(rows)
	require.NoError(t, err)
	defer batches.Release()

	require.True(t, batches.Next())
	assert.Equal(t, []int64{0}, batches.RecordBatch().Column(0).(*array.Int64).Int64Values())
	assert.False(t, batches.Next())
	var bad *converter.BadRecordError
	require.ErrorAs(t, batches.Err(), &bad)
	assert.Equal(t, int64(1), bad.Offset)
}

func TestLastReleaseClosesAHalfReadSource(t *testing.T) {
	rows := read(t, converter.Options{}, everyValue, everyValue, everyValue, everyValue, everyValue)
	batches, err := arrowv18.Reader(rows)
	require.NoError(t, err)
	rows.Release()
	batches.Retain()
	batches.Release()

	require.True(t, batches.Next())
	batches.Release()
	assert.False(t, rows.Next())
}
