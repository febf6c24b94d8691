package testsecure

import (
	"context"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// Follow writes to an empty topic of one partition, and streams it, until done
// says so. It requires every offset to arrive once and in order.
func Follow(t *testing.T, broker *testbroker.Broker, topic string, config cluster.Config, done func() bool) cluster.ConnectionStats {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	source, err := batch.Open(config)
	require.NoError(t, err)
	defer source.Close()
	stream, err := source.Stream(ctx, batch.Query{Topics: offsetrange.Topics(topic)}, batch.StreamOptions{Interval: 20 * time.Millisecond})
	require.NoError(t, err)
	defer stream.Close()

	for written, next := int64(0), int64(0); written == 0 || !done(); {
		written += int64(len(broker.ProduceValues(topic, 0, "a", "b", "c")))
		for next < written {
			micro, err := stream.Next(ctx)
			require.NoError(t, err)
			for micro.Next() {
				record := micro.Record()
				for _, offset := range record.Column(record.Schema().FieldIndices("offset")[0]).(*array.Int64).Int64Values() {
					require.Equal(t, next, offset)
					next++
				}
			}
			require.NoError(t, micro.Err())
			require.NoError(t, micro.Commit(ctx))
		}
	}
	return source.Stats().Cluster.Connections
}
