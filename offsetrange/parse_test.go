package offsetrange_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	require.NoError(t, err)
	return location
}

func TestParseBoundReadsTimes(t *testing.T) {
	now := time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2026-12-24":                "2026-12-23T23:00:00Z",
		" 2026-12-24 08:30 ":        "2026-12-24T07:30:00Z",
		"2026-07-01T08:30:15.25":    "2026-07-01T06:30:15.25Z",
		"2026-12-24t08:00:00z":      "2026-12-24T08:00:00Z",
		"2026-12-24T08:00:00-05:00": "2026-12-24T13:00:00Z",
		"2026-12-24 08:00:00+0100":  "2026-12-24T07:00:00Z",
		"2026-10-25T02:30:00+01":    "2026-10-25T01:30:00Z",
		"@1798099200001":            "2026-12-24T08:00:00.001Z",
		"@0":                        "1970-01-01T00:00:00Z",
		"20m":                       "2026-12-25T11:40:00Z",
		"1d12h":                     "2026-12-24T00:00:00Z",
		"7d":                        "2026-12-18T12:00:00Z",
	} {
		bound, err := offsetrange.ParseBound(text, now, zone(t, "Europe/Berlin"))
		require.NoError(t, err, text)
		got, _ := bound.Time()
		assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
	}
}

func TestADayStartsEvenWhereMidnightIsSkipped(t *testing.T) {
	bound, err := offsetrange.ParseBound("2026-09-06", time.Time{}, zone(t, "America/Santiago"))
	require.NoError(t, err)
	got, _ := bound.Time()
	assert.Equal(t, "2026-09-06T01:00:00-03:00", got.Format(time.RFC3339))
}

func TestParseBoundNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                     "is not earliest",
		"-5":                   "is not earliest",
		"24/12/2026":           "is not earliest",
		"2026-02-30":           "is not earliest",
		"@yesterday":           "is not earliest",
		"2026-03-29 02:30":     "clock change",
		"2026-10-25 02:30":     "clock change",
		`{"a":[1]}`:            `topic "a"`,
		`{"a":{"0":1.5}}`:      "whole numbers",
		`{"a":{"0":null}}`:     "null or out of range",
		`{"a":{"0":-3}}`:       "null or out of range",
		`{"a":{"0":1}`:         "is not like",
		`{"a":"the earliest"}`: `topic "a"`,
	} {
		_, err := offsetrange.ParseBound(text, time.Time{}, zone(t, "Europe/Berlin"))
		require.ErrorIs(t, err, offsetrange.ErrInvalid, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOffsetsJSONMustListExactlyTheSelection(t *testing.T) {
	bound, err := offsetrange.ParseOffsets(`{"a":{"0":23,"1":-1},"b":"Earliest"}`)
	require.NoError(t, err)
	selected := []offsetrange.TopicPartition{partition("a", 0), partition("a", 1), partition("b", 7)}
	points, err := planning.Points(bound, selected, offsetrange.Earliest)
	require.NoError(t, err)
	for i, want := range []int64{23, offsetrange.Latest, offsetrange.Earliest} {
		assert.Equal(t, want, points[selected[i]].Offset)
	}

	_, err = planning.Points(bound, append(selected, partition("a", 2)), offsetrange.Earliest)
	require.ErrorContains(t, err, "missing: a-2")
	_, err = planning.Points(bound, selected[1:], offsetrange.Earliest)
	require.ErrorContains(t, err, "not among the selected partitions: a-0")
	_, err = planning.Points(offsetrange.AtOffset(5), selected, offsetrange.Earliest)
	require.ErrorContains(t, err, "single partition")
}

func TestTopicNamesFollowKafkasRules(t *testing.T) {
	for _, name := range []string{"a", "A.b_c-9", "...", strings.Repeat("x", 249)} {
		assert.NoError(t, offsetrange.ValidateTopic(name))
	}
	for _, name := range []string{"", ".", "..", "a b", "a/b", "é", strings.Repeat("x", 250)} {
		assert.ErrorIs(t, offsetrange.ValidateTopic(name), offsetrange.ErrInvalid, name)
	}
}

func TestAPatternMatchesTheWholeName(t *testing.T) {
	selection := offsetrange.Pattern("orders|pay.*")
	require.NoError(t, selection.Validate())
	for topic, want := range map[string]bool{"orders": true, "orders-eu": false, "payments": true, "repay": false} {
		assert.Equal(t, want, selection.Contains(partition(topic, 0)), topic)
	}
	for _, bad := range []offsetrange.Selection{{}, offsetrange.Pattern("a)|(b"), offsetrange.Topics(), offsetrange.Partitions(partition("a", -1))} {
		assert.ErrorIs(t, bad.Validate(), offsetrange.ErrInvalid)
	}
}
