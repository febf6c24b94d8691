package reader_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	earliest = offsetrange.Earliest
	latest   = offsetrange.Latest

	// A reader that waits when it should not fails with this poll timeout.
	longWait = 30 * time.Second
	// shortWait is the poll timeout of tests in which it is meant to run out.
	shortWait = 500 * time.Millisecond
)

// oneBatchAtATime makes each fetch return a single batch, so that most of a
// range is still on the broker when its first record has been delivered.
var oneBatchAtATime = consumerpool.Config{FetchBytes: 1}

func openPool(t *testing.T, config cluster.Config, poolConfig consumerpool.Config) *consumerpool.Pool {
	t.Helper()
	pool, err := consumerpool.Open(config, poolConfig)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func partition0(topic string) offsetrange.TopicPartition {
	return offsetrange.TopicPartition{Topic: topic}
}

func span(topic string, from, until int64) offsetrange.Range {
	return offsetrange.Range{TopicPartition: partition0(topic), From: from, Until: until}
}

func whole(topic string) offsetrange.Range { return span(topic, earliest, latest) }

func gap(topic string, from, until int64, cause offsetrange.Cause) offsetrange.Gap {
	return offsetrange.Gap{TopicPartition: partition0(topic), From: from, Until: until, Cause: cause}
}

func tryOpen(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options) (*reader.Reader, error) {
	t.Helper()
	options.Allocator = testrows.Allocator(t)
	options.PollTimeout = cmp.Or(options.PollTimeout, longWait)
	rd, err := reader.Open(t.Context(), pool, r, options)
	if err == nil {
		t.Cleanup(func() { rd.Close() })
	}
	return rd, err
}

func open(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options) *reader.Reader {
	t.Helper()
	rd, err := tryOpen(t, pool, r, options)
	require.NoError(t, err)
	return rd
}

// outcome is all that a caller learns from reading a range.
type outcome struct {
	records  []testbatch.Record
	gaps     []offsetrange.Gap
	position offsetrange.Position
	err      error // from Open or Err
}

func read(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options) outcome {
	t.Helper()
	rd, err := tryOpen(t, pool, r, options)
	if err != nil {
		return outcome{err: err}
	}
	return finish(rd, testrows.Set{})
}

// readWith calls interrupt once the first Arrow record has been delivered.
func readWith(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options, interrupt func()) outcome {
	t.Helper()
	options.BatchRows = 5
	rd := open(t, pool, r, options)
	require.True(t, rd.Next(), "first record: %v", rd.Err())
	rows := testrows.Set{}
	rows.Add(rd.Record())
	interrupt()
	return finish(rd, rows)
}

func finish(rd *reader.Reader, rows testrows.Set) outcome {
	defer rd.Close()
	for rd.Next() {
		rows.Add(rd.Record())
	}
	return outcome{rows[rd.Range().TopicPartition], rd.Gaps(), rd.Position(), rd.Err()}
}

// requireComplete demands exactly these records, with no error and no gap.
func (o outcome) requireComplete(t *testing.T, want []testbatch.Record) {
	t.Helper()
	require.NoError(t, o.err)
	require.Empty(t, o.gaps)
	testrows.RequireRecords(t, want, o.records)
}

// requireLoss returns the gap that the read failed with.
func (o outcome) requireLoss(t *testing.T) offsetrange.Gap {
	t.Helper()
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, o.err, &loss)
	return loss.Gap
}

func (o outcome) requireTimeout(t *testing.T) {
	t.Helper()
	var timeout *consumerpool.TimeoutError
	require.ErrorAs(t, o.err, &timeout)
	var loss *offsetrange.DataLossError
	require.NotErrorAs(t, o.err, &loss)
	require.Empty(t, o.gaps)
}

// batchesOf returns batches of ten records for the offsets [from, until).
func batchesOf(from, until int64) (batches []testbatch.Batch) {
	for ; from < until; from += 10 {
		batches = append(batches, testbatch.Batch{Records: testbatch.Numbered(from, min(from+10, until))})
	}
	return batches
}
