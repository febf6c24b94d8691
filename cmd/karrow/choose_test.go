package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

// updates makes a record of each KEY=VALUE, and a tombstone of each KEY.
func updates(pairs ...string) (records []testbroker.Record) {
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		r := testbroker.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if hasValue {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return records
}

//nolint:testifylint // JSONEq would accept any spelling.
func TestRawIsEachValueAndANewline(t *testing.T) {
	u := newTopic(t, 1)
	u.Produce(u.name, 0, updates(`a={"n": 1, "s": "x"}`, "b", "c=", "d=\xff\x1b\n")...)
	const all = `{"n": 1, "s": "x"}` + "\n\n\n\xff\x1b\n\n"
	raw := func(flags ...string) result { return u.read(append(flags, "--format", "raw")...) }

	assert.Equal(t, all, raw().ok(t))
	assert.Equal(t, `{"n": 1, "s": "x"}`+"\n\n", raw("--until", "2", "--value", "string").ok(t))
	assert.Equal(t, `{"n":1,"s":"x"}`+"\n\n", raw("--until", "2", "--value", "json").ok(t))
	path := filepath.Join(t.TempDir(), "values.txt")
	raw("-o", path).ok(t)
	assert.Equal(t, all, contentOf(t, path))

	raw("--columns", "key").fails(t, exitUsage, "value, which is left out")
	raw("--value", "json", "--flatten").fails(t, exitUsage, "--flatten takes apart")
	raw("--value", "json", "--on-bad-record", "keep").fails(t, exitUsage, "no place for the errors")
}

func TestRawStreamGoesOnWithNewFields(t *testing.T) {
	u := newTopic(t, 1)
	u.ProduceValues(u.name, 0, `{"a":1}`, `{"b":2}`)
	flags := []string{"--format", "raw", "--value", "json", "--max-offsets", "1", "--checkpoint", t.TempDir()}

	assert.Equal(t, "{\"a\":1}\n{\"a\":null,\"b\":2}\n", u.read(flags...).ok(t))
	assert.Empty(t, u.read(flags...).ok(t))
}

func TestLastCountsRecordsWhereverAReadStarts(t *testing.T) {
	u := newTopic(t, 1)
	u.ProduceValues(u.name, 0, "a", "b", "c")
	aborted := u.Begin()
	aborted.Produce(u.name, 0, record("x"), record("y"))
	aborted.Abort()
	last := func(flags ...string) string {
		return u.read(append(flags, "--last", "2", "--format", "raw")...).ok(t)
	}

	assert.Equal(t, "b\nc\n", last())
	assert.Equal(t, "a\nb\n", last("--until", "2"))
	assert.Equal(t, "b\nc\n", last("--follow", "-n", "2"))
	assert.Contains(t, u.plan("--last", "2", "--format", "jsonl").ok(t), `"from":1,"until":6`)
	keepers := [][]string{{"--checkpoint", t.TempDir()}, {"-G", testbroker.Name()}}
	for _, keeper := range keepers {
		assert.Equal(t, "b\nc\n", last(keeper...))
	}
	u.ProduceValues(u.name, 0, "d", "e", "f")
	for _, keeper := range keepers {
		assert.Equal(t, "d\ne\nf\n", last(keeper...), "stored positions come first")
	}

	assert.Empty(t, u.read("--last", "0").ok(t))
	u.read("--last=-1").fails(t, exitUsage, "--last must not be negative")
	u.read("--last", "1", "--from", "earliest").fails(t, exitUsage, "--last cannot be used with --from")
}

func TestLatestPerKeyDecodesOnlyWhatItGives(t *testing.T) {
	u, to := newTopic(t, 1), filepath.Join(t.TempDir(), "state")
	u.Produce(u.name, 0, updates(`a={"n":1}`, "b=not JSON", `c={"old":true}`, `b={"n":"text"}`, `b={"n":2}`, "c")...)
	flags := func(more ...string) []string { return append(more, "--latest-per-key", "--value", "json") }

	assert.Equal(t, "{\"n\":1}\n{\"n\":2}\n", u.read(flags("--format", "raw")...).ok(t))
	assert.Equal(t, []int64{0, 4}, offsetsOf(t, u.read(flags("-n", "5")...).ok(t)))
	assert.Equal(t, []int64{4}, offsetsOf(t, u.read(flags("--last", "3")...).ok(t)))
	assert.Regexp(t, `(?s)Keys: 2\n.*For --schema:\n  n BIGINT\n`, u.plan(flags()...).ok(t))
	u.export(to, flags("--until", "latest")...).fails(t, exitDone, "exported 2 rows")
	require.Equal(t, []testexport.Place{{Offset: 0}, {Offset: 4}}, testexport.Places(testexport.Rows(t, export.Dir(to))))

	for _, stream := range [][]string{{"--follow"}, {"-G", "g"}, {"--checkpoint", t.TempDir()}} {
		u.read(flags(stream...)...).fails(t, exitUsage, "a stream has no end")
	}
	u.export(to, flags()...).fails(t, exitUsage, "such as --until latest")
	u.ProduceValues(u.name, 0, "{}")
	u.read(flags()...).fails(t, exitUsage, "the record at offset 6 has no key")
}

func TestShapingComesAfterTheChoiceOfRecords(t *testing.T) {
	u := newTopic(t, 1)
	u.Produce(u.name, 0, updates(`a={"n":1,"mail":"x"}`, `b={"n":1,"mail":"y"}`, `a={"n":2,"mail":"z"}`)...)
	raw := func(flags ...string) result { return u.read(append(flags, "--value", "json", "--format", "raw")...) }

	assert.Equal(t, "{\"n\":1}\n", raw("--latest-per-key", "--where", "value.n = 1", "--drop", "value.mail,key").ok(t))
	assert.Empty(t, raw("--last", "1", "--where", "value.n = 1").ok(t))
	assert.Equal(t, "{\"n\":2}\n", raw("--last", "1", "--columns", "value.n").ok(t))
	raw("--drop", "value").fails(t, exitUsage, "value, which is left out")
}
