package reader_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

var withHeaders = reader.Options{Convert: converter.Options{Headers: true}}

// oddRecords has every combination of null and empty that a record can hold.
func oddRecords() []testbatch.Record {
	empty := []byte{}
	return []testbatch.Record{
		{Timestamp: 1},
		{Timestamp: 2, Key: empty, Value: empty},
		{Timestamp: 3, Key: []byte("tombstone")},
		{Timestamp: 0, Value: []byte{0, 0xff}},
		{Timestamp: -1, Key: empty, Headers: []testbatch.Header{{Key: "null"}, {Key: "empty", Value: empty}, {Key: ""}}},
		{Timestamp: 6, Value: empty, Headers: []testbatch.Header{{Key: "twice", Value: []byte("2")}, {Key: "twice", Value: []byte("1")}}},
	}
}

func TestOpenResolvesEarliestAndLatest(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 30, 10)
	b.DeleteRecords(topic, 0, 7)

	rd := open(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), reader.Options{})
	b.Fill(topic, 0, 10, 10) // too late for this range

	assert.EqualValues(t, 7, rd.Range().From)
	assert.EqualValues(t, 30, rd.Range().Until)
	got := finish(rd, testrows.Set{})
	got.requireComplete(t, written[7:])
	assert.EqualValues(t, 30, got.position.Offset)
	assert.Equal(t, offsetrange.TopicID(b.TopicID(topic)), got.position.TopicID)
}

func TestRangeMayStartAndEndAnywhereInABatch(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 8, 4)
	written = append(written, b.ProduceCompressed(topic, 0, testbatch.Zstd, testbatch.Numbered(8, 12)...)...)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	for from := range int64(13) {
		for until := from; until <= 12; until++ {
			got := read(t, pool, span(topic, from, until), reader.Options{})
			got.requireComplete(t, written[from:until])
			require.Equal(t, until, got.position.Offset)
		}
	}
}

func TestEveryCodecGivesTheSameRecords(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	var written []testbatch.Record
	for _, codec := range testbatch.Codecs() {
		// Large enough for several blocks in each codec's framing.
		written = append(written, b.ProduceCompressed(topic, 0, codec, testrows.Sized(300, 1000)...)...)
		written = append(written, b.ProduceCompressed(topic, 0, codec, oddRecords()...)...)
	}
	read(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), withHeaders).requireComplete(t, written)
}

func TestNullAndEmptyStayDistinct(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Produce(topic, 0, oddRecords()...)
	read(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), withHeaders).requireComplete(t, written)
}

func TestRecordLargerThanTheFetchSizeIsRead(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 3, 1)
	written = append(written, b.Produce(topic, 0, testrows.Sized(1, 900<<10)...)...)
	written = append(written, b.Fill(topic, 0, 3, 1)...)

	pool := openPool(t, b.Config(), consumerpool.Config{FetchBytes: 1 << 10})
	read(t, pool, whole(topic), reader.Options{BatchBytes: 1 << 10}).requireComplete(t, written)
}

func TestRowViewShowsWhatTheColumnsHold(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(2)
	written := b.Produce(topic, 1, oddRecords()...)
	r := whole(topic)
	r.Partition = 1
	options := withHeaders
	options.BatchRows = 4
	rd := open(t, openPool(t, b.Config(), consumerpool.Config{}), r, options)

	var got []testbatch.Record
	for row := range rd.Rows() {
		assert.Equal(t, topic, row.Topic())
		assert.EqualValues(t, 1, row.Partition())
		record := testbatch.Record{Offset: row.Offset(), Timestamp: -1, Key: bytes.Clone(row.Key()), Value: bytes.Clone(row.Value())}
		if stamp, ok := row.Timestamp(); ok {
			record.Timestamp = stamp.UnixMilli()
			assert.EqualValues(t, 0, row.TimestampType())
		}
		for _, header := range row.Headers() {
			record.Headers = append(record.Headers, testbatch.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
		}
		got = append(got, record)
	}
	require.NoError(t, rd.Err())
	testrows.RequireRecords(t, written, got)
}

func TestSchemaIsSparks(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	rd := open(t, openPool(t, b.Config(), consumerpool.Config{}), whole(b.Topic(1)), withHeaders)

	var columns []string
	for _, field := range rd.Schema().Fields() {
		columns = append(columns, field.Name+" "+field.Type.String())
	}
	assert.Equal(t, []string{
		"key binary", "value binary", "topic utf8", "partition int32", "offset int64",
		"timestamp timestamp[us, tz=UTC]", "timestampType int32",
		"headers list<item: struct<key: utf8, value: binary>, nullable>",
	}, columns)
}

func TestOnlyTheChosenColumnsAreDelivered(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 3, 3)
	options := reader.Options{Convert: converter.Options{Columns: []string{"offset", "value"}, Value: converter.String()}}
	rd := open(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), options)

	require.True(t, rd.Next(), rd.Err())
	rows, err := rd.Record().MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `[{"offset":0,"value":"v0"},{"offset":1,"value":"v1"},{"offset":2,"value":"v2"}]`, string(rows))
	assert.True(t, rd.Schema().Equal(rd.Record().Schema()))
}

func TestRecordsSurviveArrowIPC(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := append(b.Produce(topic, 0, oddRecords()...), b.Fill(topic, 0, 20, 7)...)
	options := withHeaders
	options.BatchRows, options.ReuseBuffers = 4, true
	var source array.RecordReader = open(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), options)

	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(source.Schema()))
	for source.Next() {
		require.NoError(t, writer.Write(source.Record()))
	}
	require.NoError(t, source.Err())
	require.NoError(t, writer.Close())

	decoded, err := ipc.NewReader(&stream)
	require.NoError(t, err)
	defer decoded.Release()
	got, err := testrows.Drain(decoded)
	require.NoError(t, err)
	testrows.RequireSet(t, testrows.Set{partition0(topic): written}, got)
}

func TestBatchLimitsAreKept(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Produce(topic, 0, testrows.Sized(200, 1000)...)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	for name, tc := range map[string]struct {
		options  reader.Options
		mostRows int64
	}{
		"rows":  {reader.Options{BatchRows: 7}, 7},
		"bytes": {reader.Options{BatchBytes: 10_000}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			rd := open(t, pool, whole(topic), tc.options)
			var total int64
			for rd.Next() {
				rows := rd.Record().NumRows()
				assert.Positive(t, rows)
				assert.LessOrEqual(t, rows, tc.mostRows)
				total += rows
				assert.Equal(t, total, rd.Position().Offset, "the position follows the delivered rows")
			}
			require.NoError(t, rd.Err())
			assert.EqualValues(t, 200, total)
		})
	}
}

func TestRetainedRecordsOutliveTheReaderAndThePool(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	var written []testbatch.Record
	for _, codec := range testbatch.Codecs() {
		written = append(written, b.ProduceCompressed(topic, 0, codec, testrows.Sized(50, 100)...)...)
	}

	for _, reuse := range []bool{false, true} {
		pool := openPool(t, b.Config(), oneBatchAtATime)
		rd, err := reader.Open(t.Context(), pool, whole(topic), reader.Options{BatchRows: 20, ReuseBuffers: reuse})
		require.NoError(t, err)
		var kept []arrow.Record
		for rd.Next() {
			rd.Record().Retain()
			kept = append(kept, rd.Record())
		}
		require.NoError(t, rd.Err())
		rd.Close()
		pool.Close()

		got := testrows.Set{}
		for _, record := range kept {
			got.Add(record)
			record.Release()
		}
		testrows.RequireRecords(t, written, got[partition0(topic)], "ReuseBuffers=%v", reuse)
	}
}

// Arrow's strings alias their buffers, and callers use them as map keys.
func TestStringsOfReleasedRecordsStayValidByDefault(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 200, 20)
	options := reader.Options{BatchRows: 10, Convert: converter.Options{Columns: []string{"value"}, Value: converter.String()}}
	rd, err := reader.Open(t.Context(), openPool(t, b.Config(), oneBatchAtATime), whole(topic), options)
	require.NoError(t, err)

	var kept []string
	for rd.Next() {
		column := rd.Record().Column(0).(*array.String)
		for i := range column.Len() {
			kept = append(kept, column.Value(i))
		}
	}
	require.NoError(t, rd.Err())
	rd.Close()

	require.Len(t, kept, len(written))
	for i, record := range written {
		require.Equal(t, string(record.Value), kept[i])
	}
}

func TestCloseReturnsTheConsumerAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 20, 10)
	pool := openPool(t, b.Config(), consumerpool.Config{})
	rd := open(t, pool, whole(topic), reader.Options{BatchRows: 5})
	require.True(t, rd.Next(), rd.Err())
	assert.Equal(t, 1, pool.Stats().Loaned)

	rd.Close()
	rd.Close()

	assert.False(t, rd.Next())
	assert.EqualValues(t, 5, rd.Position().Offset)
	assert.Zero(t, pool.Stats().Loaned)
	assert.Equal(t, 1, pool.Stats().Idle)
}

func TestLastReleaseClosesTheReader(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 20, 10)
	pool := openPool(t, b.Config(), consumerpool.Config{})
	rd := open(t, pool, whole(topic), reader.Options{BatchRows: 5})

	rd.Retain()
	rd.Release()
	require.True(t, rd.Next(), rd.Err())
	rd.Release()
	assert.Zero(t, pool.Stats().Loaned)
}

func TestMistakesAreRefusedAtOpen(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	pool := openPool(t, b.Config(), consumerpool.Config{})
	negativePartition := whole(topic)
	negativePartition.Partition = -1

	for name, tc := range map[string]struct {
		r       offsetrange.Range
		options reader.Options
	}{
		"start after end":       {r: span(topic, 5, 4)},
		"start at latest":       {r: span(topic, latest, latest)},
		"end at earliest":       {r: span(topic, 0, earliest)},
		"other negative offset": {r: span(topic, -3, 4)},
		"illegal topic name":    {r: whole("a b")},
		"negative partition":    {r: negativePartition},
		"negative poll timeout": {whole(topic), reader.Options{PollTimeout: -1}},
		"negative batch size":   {whole(topic), reader.Options{BatchRows: -1}},
		"unknown column":        {whole(topic), reader.Options{Convert: converter.Options{Columns: []string{"vlaue"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tryOpen(t, pool, tc.r, tc.options)
			assert.ErrorIs(t, err, offsetrange.ErrInvalid)
			assert.Zero(t, pool.Stats().Loaned)
		})
	}
}

func TestCancellationEndsAWaitingRead(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 1000, 100)
	proxy, config := b.Proxy()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := reader.Options{PollTimeout: time.Hour, Allocator: testrows.Allocator(t)}
	rd, err := reader.Open(ctx, openPool(t, config, oneBatchAtATime), whole(topic), options)
	require.NoError(t, err)

	proxy.SetSilent(true)
	time.AfterFunc(50*time.Millisecond, cancel)
	got := finish(rd, testrows.Set{})

	assert.ErrorIs(t, got.err, context.Canceled)
	assert.EqualValues(t, len(got.records), got.position.Offset)
	assert.False(t, rd.Next())
	assert.ErrorIs(t, rd.Err(), context.Canceled, "the error is sticky")
}

func TestOpenHonoursACancelledContext(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	pool := openPool(t, b.Config(), consumerpool.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	_, err := reader.Open(ctx, pool, whole(b.Topic(1)), reader.Options{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, pool.Stats().Loaned)
}
