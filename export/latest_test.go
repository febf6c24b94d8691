package export_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestLatestPerKeyGoesOnAfterAFailure(t *testing.T) {
	const keys, bad = 1000, 1900
	j, store := newJob(t, 2).bounded().sized(4<<10).decoding("n BIGINT", converter.Fail), newMemory()
	j.query.LatestPerKey = true
	var records []testbroker.Record
	var want []testexport.Place
	for offset := range int64(2 * keys) {
		r := testbroker.Record{Timestamp: midnight.UnixMilli(), Key: fmt.Append(nil, offset%keys), Value: []byte("replaced, and so not bad")}
		switch {
		case offset == bad || offset < keys:
		case offset%3 == 0:
			r.Value = nil
		default:
			r.Value, want = fmt.Appendf(nil, `{"n":%d}`, offset), append(want, testexport.Place{Offset: offset})
		}
		records = append(records, r)
	}
	j.Produce(j.topic, 0, records...)
	j.Produce(j.topic, 1, testbroker.Record{Key: []byte("deleted")})

	require.ErrorContains(t, j.failure(store), fmt.Sprint("offset ", bad))
	require.NotEmpty(t, testexport.Rows(t, store))
	j.Produce(j.topic, 0, testbroker.Record{Key: []byte("999")}) // after the window
	j.query.Convert.OnBadRecord = converter.Skip
	j.mustRun(store)

	assert.Equal(t, want, testexport.Places(testexport.Rows(t, store)))
	assert.Equal(t, []testexport.Place{{Offset: bad}}, testexport.Places(testexport.DeadLetters(t, store)))
	assert.EqualValues(t, len(want), manifestOf(t, store).Rows)
	for name, content := range store.snapshot() {
		assert.NotContains(t, string(content), `"only"`, "%s has a subset", name)
	}
	assert.True(t, j.mustRun(store).AlreadyComplete)
	j.query.LatestPerKey = false
	require.ErrorIs(t, j.failure(store), export.ErrOtherJob)
}

func TestLatestPerKeyClaimsNoDestinationThatItCannotFill(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(3)
	j.query.LatestPerKey = true

	require.ErrorContains(t, j.failure(store), "needs an export with an end")
	require.ErrorContains(t, j.bounded().failure(store), "has no key")
	assert.Empty(t, store.snapshot())
}

func TestLastIsResolvedOnlyByTheFirstRun(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.query.From = offsetrange.Last(2)
	for range 2 {
		j.fill(5)
		j.mustRun(store)
	}

	assert.Equal(t, testexport.FirstOffsets(10)[3:], testexport.Places(testexport.Rows(t, store)))
	j.query.From = offsetrange.Last(3)
	require.ErrorContains(t, j.failure(store), `from is "last 2" there and "last 3" here`)
}

func TestLatestChangeEventsGoOnWithWhatCameBeforeTheFailure(t *testing.T) {
	const keys, bad = 600, 1150
	j, store := newJob(t, 1).bounded().sized(4<<10).decoding("n BIGINT, doc STRING", converter.Fail), newMemory()
	j.query.LatestPerKey, j.query.Convert.CDC, j.query.Convert.Flatten = true, converter.Debezium, true
	j.query.Convert.Where = "doc = 'kept'"
	var records []testbroker.Record
	for offset := range 2 * keys {
		r := testbroker.Record{Timestamp: midnight.UnixMilli(), Key: fmt.Append(nil, offset%keys), Value: []byte(`{"op":"c","after":{"doc":"kept"}}`)}
		if offset >= keys {
			r.Value = fmt.Appendf(nil, `{"op":"u","after":{"n":%d,"doc":%q}}`, offset, converter.DefaultPlaceholder)
		}
		records = append(records, r)
	}
	records[bad].Value = []byte("bad")
	j.Produce(j.topic, 0, records...)

	require.ErrorContains(t, j.failure(store), fmt.Sprint("offset ", bad))
	require.NotEmpty(t, testexport.Rows(t, store))
	j.query.Convert.OnBadRecord = converter.Skip
	j.mustRun(store)

	assert.EqualValues(t, keys-1, manifestOf(t, store).Rows)
	j.query.Convert.CDCPlaceholder = "other"
	require.ErrorIs(t, j.failure(store), export.ErrOtherJob)
}
