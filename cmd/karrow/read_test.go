package main

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// noon is 2024-03-01T12:00:00Z.
const noon = 1709294400000

func record(value string) testbroker.Record {
	return testbroker.Record{Value: []byte(value), Timestamp: testbatch.BaseTimestamp}
}

func stamped(millisAfterNoon ...int64) (records []testbroker.Record) {
	for _, millis := range millisAfterNoon {
		records = append(records, testbroker.Record{Timestamp: noon + millis})
	}
	return records
}

func TestSelection(t *testing.T) {
	topic := newTopic(t, 2)
	a, b := topic.name, topic.Topic(1)
	topic.Fill(a, 0, 1, 1)
	topic.Fill(a, 1, 1, 1)
	topic.Fill(b, 0, 1, 1)
	read := func(flags ...string) result {
		return karrow(t, append([]string{"read", "-b", topic.addrs()}, flags...)...)
	}
	all := []row{{a, 0, 0}, {a, 1, 0}, {b, 0, 0}}

	assert.ElementsMatch(t, all, rowsOf(t, read("-t", a+", "+b+",").ok(t)))
	assert.ElementsMatch(t, all, rowsOf(t, read("--topic-pattern", regexp.QuoteMeta(a)+"|"+regexp.QuoteMeta(b)).ok(t)))
	assert.ElementsMatch(t, []row{{a, 0, 0}, {b, 0, 0}}, rowsOf(t, read("-t", a, "-t", b, "-p", "0").ok(t)))
	read("--topic-pattern", regexp.QuoteMeta(a[1:])).warns(t, "no topic matches")
}

func TestRanges(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Produce(topic.name, 0, stamped(1000, 2100, 900, 1950, 2200)...)

	for _, c := range []struct {
		flags []string
		want  []int64
	}{
		{nil, []int64{0, 1, 2, 3, 4}},
		{[]string{"--from", "1", "--until", "3"}, []int64{1, 2}},
		{[]string{"--from", `{"` + topic.name + `":{"0":3}}`}, []int64{3, 4}},
		{[]string{"--from", "20m"}, nil},
		{[]string{"--from", "2024-03-01T12:00:01Z", "--until", "2024-03-01T12:00:02Z"}, []int64{0}},
		{[]string{"--from", "2024-03-01 13:00:02", "--timezone", "Europe/Berlin"}, []int64{1, 2, 3, 4}},
		{[]string{"--from", "@1709294401000", "--until", "@1709294402000", "--exact-time", "200ms"}, []int64{0, 3}},
		{[]string{"-n", "2"}, []int64{0, 1}},
		{[]string{"-n", "0"}, nil},
		{[]string{"-X", "maxRecordsPerPartition=2"}, []int64{0, 1, 2, 3, 4}},
	} {
		assert.Equal(t, c.want, offsetsOf(t, topic.read(c.flags...).ok(t)), c.flags)
	}
}

func TestDataLoss(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 100, 10)
	topic.DeleteRecords(topic.name, 0, 50)
	gap := topic.name + "-0: offsets [10, 50) are missing"
	path := writeFile(t, "out.jsonl", "earlier")

	topic.read("--from", "10", "-o", path).fails(t, exitDataLoss, gap)
	assertUntouched(t, path, "earlier")
	topic.read("--until", "101").fails(t, exitDataLoss, "past the end")

	topic.read("--from", "10", "-o", path, "--fail-on-data-loss=false").warns(t, "warning: "+gap)
	offsets := offsetsOf(t, contentOf(t, path))
	require.Len(t, offsets, 50)
	assert.EqualValues(t, 50, offsets[0])
	assert.Contains(t, topic.plan("--from", "10", "--fail-on-data-loss=false").ok(t), "Gap: "+gap)
}

func TestOpenTransaction(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceValues(topic.name, 0, "before")
	open := topic.Begin()
	open.Produce(topic.name, 0, record("undecided"))
	topic.ProduceValues(topic.name, 0, "after")
	note := topic.name + "-0: an open transaction holds back offsets [1, 3)"

	r := topic.read()
	r.warns(t, note+"; the read ends before them")
	assert.Equal(t, []int64{0}, offsetsOf(t, r.stdout))
	assert.Contains(t, topic.plan().ok(t), note)

	r = topic.read("--until", "3", "--poll-timeout", "300ms")
	assert.Equal(t, exitNotYet, r.code)
	assert.Contains(t, r.stderr, note+"; the read waits")

	open.Commit()
	assert.Equal(t, []int64{0, 1, 2}, offsetsOf(t, topic.read().ok(t)))
}

func TestValueThatIsNotText(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceValues(topic.name, 0, "fine", "\x1b[2J\xff")

	r := topic.read("--value", "string", "-o", filepath.Join(t.TempDir(), "out.csv"))

	r.fails(t, exitBadRecord, "offset 1")
	assert.NotContains(t, r.stderr, "\x1b")
}

func TestMemoryLimitFollowsTheBudget(t *testing.T) {
	const runtimeAllowance = 24 << 20
	topic := newTopic(t, 1)
	t.Setenv("GOMEMLIMIT", "")
	assert.EqualValues(t, 64<<20+runtimeAllowance, topic.read("--memory", "64MiB").memoryLimit)
	t.Setenv("GOMEMLIMIT", "1GiB")
	assert.Zero(t, topic.read().memoryLimit)
}

func TestTheLimitOnABatchCanBeRaised(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceCompressed(topic.name, 0, testbatch.Zstd, testbatch.Record{Value: make([]byte, 100_000)})
	topic.read("--max-batch-bytes", "64KiB").fails(t, exitFailure, "limit of 65536 bytes (--max-batch-bytes raises")
	topic.read("--max-batch-bytes", "128KiB").ok(t)
	topic.read("--max-batch-bytes", "2GiB").fails(t, exitUsage, "up to 1GiB")
}

func TestVerboseLogsToStderrOnly(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 1, 1)
	r := topic.read("-v")
	assert.Contains(t, r.stderr, "level=DEBUG")
	assert.Equal(t, []int64{0}, offsetsOf(t, r.stdout))
}
