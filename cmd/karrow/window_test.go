package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

var dawn = time.Date(2024, 3, 1, 6, 0, 0, 0, time.UTC)

func afterDawn(d time.Duration) string { return dawn.Add(d).Format(time.RFC3339) }

func between(from, until time.Duration, flags ...string) []string {
	return append([]string{"--from", afterDawn(from), "--until", afterDawn(until)}, flags...)
}

// spaced makes records with keys of their own, the first stamped so long after dawn.
func spaced(count int, first, step time.Duration) []testbroker.Record {
	records := make([]testbroker.Record, count)
	for i := range records {
		records[i] = testbroker.Record{Timestamp: dawn.Add(first + time.Duration(i)*step).UnixMilli(), Key: fmt.Append(nil, first, i), Value: make([]byte, 100)}
	}
	return records
}

func (u topicUnderTest) produce(records []testbroker.Record) {
	for some := range slices.Chunk(records, 400) {
		u.Produce(u.name, 0, some...)
	}
}

func (u topicUnderTest) backfill() {
	for i := range 6 {
		transaction := u.Begin()
		transaction.Produce(u.name, 0, spaced(50, time.Duration(i)*30*time.Minute, 36*time.Second)...)
		transaction.Commit()
	}
}

func withFastClock(lead time.Duration, applies func(i int) bool) func(topicUnderTest) {
	return func(u topicUnderTest) {
		records := spaced(7200, 0, time.Second)
		for i := range records {
			if applies(i) {
				records[i].Timestamp += lead.Milliseconds()
			}
		}
		u.produce(records)
	}
}

func TestWindowsWhereKafkasIndexMisleads(t *testing.T) {
	for name, c := range map[string]struct {
		fill        func(topicUnderTest)
		from, until time.Duration
		rows        int
		// rowsByOffsets is what the window holds without --exact-time, if that differs.
		rowsByOffsets int
	}{
		"an emptied batch": {from: time.Minute, until: 2 * time.Hour, rows: 402, fill: func(u topicUnderTest) {
			doomed := spaced(1, 5*time.Minute, 0)
			u.produce(spaced(400, 0, 0))
			u.ProduceIdempotent(u.name, 0, doomed...)
			later := spaced(401, time.Hour, 0)
			later[0].Key = doomed[0].Key
			u.Produce(u.name, 0, later...)
			active := spaced(1, time.Hour+time.Minute, 0)
			active[0].Value = make([]byte, 40<<10)
			u.produce(active)
			u.Clean(u.name, 0, 400)
		}},
		"a deleted record": {from: time.Minute, until: 2 * time.Hour, rows: 50, fill: func(u topicUnderTest) {
			u.produce(slices.Concat(spaced(1, 5*time.Minute, 0), spaced(519, 0, 0)))
			u.produce(spaced(50, time.Hour, 0))
			u.DeleteRecords(u.name, 0, 1)
		}},
		"markers": {from: time.Hour, until: 2 * time.Hour, rows: 100, fill: topicUnderTest.backfill},
		"an aborted record": {until: time.Hour, rows: 20, fill: func(u topicUnderTest) {
			u.produce(spaced(10, 0, time.Second))
			transaction := u.Begin()
			transaction.Produce(u.name, 0, spaced(1, 2*time.Hour, 0)...)
			transaction.Abort()
			u.produce(spaced(10, time.Minute, time.Second))
		}},
		"a stray stamp": {until: time.Hour, rows: 3599, rowsByOffsets: 1000, fill: withFastClock(5*time.Hour, func(i int) bool { return i == 1000 })},
		"a fast clock":  {until: time.Hour, rows: 3240, rowsByOffsets: 9, fill: withFastClock(3*time.Hour, func(i int) bool { return i%10 == 9 })},
	} {
		t.Run(name, func(t *testing.T) {
			b := testbroker.New(t)
			u := topicUnderTest{b, t, b.Topic(1, b.SegmentBytes(64<<10), "min.cleanable.dirty.ratio=0", "retention.ms=-1")}
			c.fill(u)

			for _, lateness := range []string{"5m", "all"} {
				flags, to := between(c.from, c.until, "--exact-time", lateness), t.TempDir()
				assert.Len(t, rowsOf(t, u.read(flags...).ok(t)), c.rows)
				u.export(to, append(flags, "--partition-by", "hour")...).fails(t, exitDone, "exported")
				assert.Len(t, testexport.Rows(t, export.Dir(to)), c.rows)
				assert.FileExists(t, filepath.Join(to, "_SUCCESS"))
			}
			plain := u.read(between(c.from, c.until)...)
			if c.rowsByOffsets == 0 {
				assert.Len(t, rowsOf(t, plain.ok(t)), c.rows)
				return
			}
			plain.warns(t, "--exact-time")
			assert.Len(t, rowsOf(t, plain.stdout), c.rowsByOffsets)
			assert.Regexp(t, "warning: .* the window ends at offset .*--exact-time", u.export(t.TempDir(), between(c.from, c.until)...).stderr)
		})
	}
}

func TestExportNamesTheWayPastAStampThatWillNotCome(t *testing.T) {
	u, to := newTopic(t, 1), t.TempDir()
	u.produce(slices.Concat(spaced(2, 0, time.Second), spaced(1, time.Since(dawn)+50*time.Minute, 0), spaced(3, time.Minute, time.Second)))

	u.export(to, between(0, time.Hour)...).fails(t, exitNotYet, "--exact-time")
	u.export(to, between(0, time.Hour, "--exact-time", "0s")...).fails(t, exitDone, "exported 5 rows")
}

func TestStartThatRetentionHasPassed(t *testing.T) {
	u := newTopic(t, 1)
	u.produce(spaced(10, 0, time.Minute))
	u.DeleteRecords(u.name, 0, 5)
	oldest := afterDawn(5 * time.Minute)

	for _, flags := range [][]string{nil, {"--checkpoint", t.TempDir()}, {"-G", testbroker.Name()}} {
		late := u.read(append(flags, "--from", afterDawn(0))...)
		late.warns(t, oldest)
		assert.Len(t, rowsOf(t, late.stdout), 5)
	}
	assert.Contains(t, u.plan("--from", afterDawn(0)).ok(t), "the oldest that is left is stamped "+oldest)
	incremental := u.export(t.TempDir(), "--from", afterDawn(0))
	require.Equal(t, exitDone, incremental.code)
	assert.Regexp(t, "warning: .*"+oldest, incremental.stderr)
	u.export(t.TempDir(), between(0, time.Hour)...).fails(t, exitDataLoss, oldest)
	assert.Len(t, rowsOf(t, u.read("--from", afterDawn(6*time.Minute)).ok(t)), 4)
}

func TestOpenTransactionHoldsAWindowBack(t *testing.T) {
	u, to := newTopic(t, 1), t.TempDir()
	stuck := u.Begin()
	stuck.Produce(u.name, 0, spaced(1, 0, 0)...)
	u.produce(spaced(5, time.Minute, 0))

	for _, until := range []string{afterDawn(time.Hour), "6"} {
		late := u.read("--until", until, "--poll-timeout", "700ms")
		assert.Equal(t, exitNotYet, late.code, late.stderr)
		u.export(to, "--until", until, "--poll-timeout", "700ms").fails(t, exitNotYet, "an open transaction")
		assert.Contains(t, u.plan("--until", until).ok(t), "holds back offsets [0, 6)")
	}
	u.read("--until", "latest").warns(t, "holds back offsets [0, 6)")
	assert.Regexp(t, `warning: .*holds back offsets \[0, 6\)`, u.export(t.TempDir(), "--until", "latest").stderr)

	stuck.Commit()
	u.export(to, "--until", afterDawn(time.Hour)).fails(t, exitDone, "exported 6 rows")
}
