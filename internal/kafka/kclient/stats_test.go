package kclient_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
)

func TestDurationsFallInTheBucketsAtOrAboveThem(t *testing.T) {
	t.Parallel()
	var h kclient.Histogram
	for _, d := range []time.Duration{0, time.Millisecond, time.Millisecond + 1, time.Second, time.Hour} {
		h.Add(d)
	}
	snapshot, got := h.Snapshot(), map[time.Duration]int64{}
	for _, bucket := range snapshot.Buckets {
		got[bucket.UpTo] = bucket.Count
	}
	assert.Subset(t, got, map[time.Duration]int64{time.Millisecond: 2, 500 * time.Millisecond: 3, time.Second: 4, 5 * time.Minute: 4})
	assert.EqualValues(t, 5, snapshot.Count)
	assert.Equal(t, time.Hour+time.Second+2*time.Millisecond+1, snapshot.Sum)
}
