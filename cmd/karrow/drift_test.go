package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

func TestEachRefusalNamesTheFlagThatGoesOn(t *testing.T) {
	u, to := topicOf(t, `{"price":20}`), t.TempDir()
	run := func(flags ...string) result { return u.export(to, append(flags, "--value", "json")...) }
	run().fails(t, exitDone, "exported 1 row")
	u.ProduceValues(u.name, 0, `{"price":19.99}`)

	run("--on-type-change", "fail").fails(t, exitBadRecord, "--on-type-change widen")
	run("--on-type-change", "fail", "--schema", "price DOUBLE").fails(t, exitUsage, "--on-type-change widen")
	run("--schema", "price STRING").fails(t, exitUsage, "--continue-from")
	run("--flatten").fails(t, exitUsage, "--continue-from")
	assert.Regexp(t, "warning: value.price has widened from BIGINT to DOUBLE.*\n.*exported 1 row", run().stderr)
	u.ProduceValues(u.name, 0, `{"price":"N/A"}`)
	run().fails(t, exitBadRecord, "rescue")
	u.export(t.TempDir(), "--value", "json", "--flatten", "--continue-from", to).fails(t, exitDone, "exported 1 row")
}

func TestRegistrysNumbersWiden(t *testing.T) {
	schema := func(price string) string {
		return `{"type":"record","name":"R","fields":[{"name":"price","type":"` + price + `"}]}`
	}
	flags := registryOf(t, schema("int"), schema("long"))
	u, to, checkpoint := topicOf(t, framed(1, "\x02")), t.TempDir(), t.TempDir()
	stream := func(more ...string) result {
		return u.read(slices.Concat(flags, more, []string{"--checkpoint", checkpoint})...)
	}
	u.export(to, flags...).fails(t, exitDone, "exported 1 row")
	stream().ok(t)
	u.ProduceValues(u.name, 0, framed(2, "\x80\x80\x80\x80\x20"))

	assert.Regexp(t, "value.price has widened from INT to BIGINT.*\n.*exported 1 row", u.export(to, flags...).stderr)
	stream().fails(t, exitBadRecord, "--on-type-change widen")
	assert.Contains(t, stream("--on-type-change", "widen").stdout, `"price":4294967296`)
}

func TestStraysAreNamedWithTheHintThatKeepsANumber(t *testing.T) {
	u := topicOf(t, append(slices.Repeat([]string{`{"n":1,"at":"2024-03-01T12:00:00Z","on":["2024-03-01"],"s":"x"}`}, 200), `{"n":"N/A"}`, `{"n":"N/A"}`)...)
	u.read("--value", "json").warns(t, "--hint 'n BIGINT'")
	rescued := u.read("--value", "json", "--hint", "n BIGINT", "--on-bad-record", "rescue", "--from", "201", "--columns", "value,rescued")
	assert.JSONEq(t, `{"value":{"n":null},"rescued":{"value.n":"N/A"}}`, rescued.ok(t))

	assert.Contains(t, u.plan("--value", "json", "--hint", "n INT").ok(t), "--hint 'n INT, at TIMESTAMP, on ARRAY<DATE>'")
	u.ProduceValues(u.name, 0, `{"at":"soon","on":["never"]}`)
	assert.NotContains(t, u.plan("--value", "json", "--hint", "n INT").ok(t), "--hint")
}

func TestSchemaThatMatchesNoFieldWarns(t *testing.T) {
	topicOf(t, `{"user":1,"page":2}`).read("--value", "json", "--schema", "id INT").warns(t, `schema="id" record="page, user"`)
}

func TestADestinationForEachTopicAndType(t *testing.T) {
	flags := registryOf(t, openedAvro, closedAvro)
	u, lake := topicOf(t, framed(1, "\x02"), framed(2, "\x04\x00")), t.TempDir()
	broken := u.Topic(1)
	u.ProduceValues(broken, 0, "unframed")
	to := filepath.Join(lake, "{topic}", "{record_type}")

	r := u.export(to, append(flags, "-t", broken)...)

	require.Equal(t, exitBadRecord, r.code, r.stderr)
	assert.Contains(t, r.stderr, "1 of 4 destinations did not finish: topic "+broken)
	for name, want := range map[string]map[string]any{"shop.Opened": {"id": 1.0}, "shop.Closed": {"id": 2.0, "why": ""}} {
		assert.Equal(t, want, testexport.Rows(t, export.Dir(filepath.Join(lake, u.name, name)))[0]["value"])
	}
	assert.Len(t, statusLines(t, u.status("--to", to, "--format", "jsonl").ok(t)), 4)
	u.export(filepath.Join(lake, "{Topic}")).fails(t, exitUsage, "did you mean {topic}")
	u.export(lake, "--rejected-to", "{topic}").fails(t, exitUsage, "only if the destination does")
}
