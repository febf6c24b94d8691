package metrics_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestExportLagsUntilItHasCommitted(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, `{"n":0}`, `{"n":1}`, `{"n":2}`, `{`, `{"n":4}`)
	b.DeleteRecords(topic, 0, 2)
	query := whole(topic)
	query.From, query.AllowDataLoss = offsetrange.AtOffset(1), true
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: converter.Skip}

	for interval, lag := range map[time.Duration]int64{time.Hour: 3, 10 * time.Millisecond: 0} {
		w := watch(t, b.Config())
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		store := export.Dir(t.TempDir())
		running.Go(func() {
			_, err := export.Run(ctx, w.Source, query, store, export.Options{Follow: true, Interval: interval})
			assert.NoError(t, err)
		})

		require.Eventually(t, func() bool {
			stats := w.Stats()
			got, reported := stats.Lag[offsetrange.TopicPartition{Topic: topic}]
			return stats.Batches.Count > 0 && reported && got == lag
		}, patience, tick)
		assert.Equal(t, lag, w.total("lag_offsets"))
		assert.EqualValues(t, 1, w.total("bad_records_total"))
		assert.EqualValues(t, 1, w.total("lost_offsets_total"))

		stop()
		running.Wait()
		assert.Empty(t, w.scrape("lag_offsets"))
	}
}
