package karrowtest_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/karrowtest"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func onEachCluster(t *testing.T, test func(t *testing.T, kafka *karrowtest.Cluster, topic string)) {
	topic := "karrowtest-" + rand.Text()
	if brokers := os.Getenv("KARROW_TEST_BROKERS"); brokers != "" {
		test(t, karrowtest.Connect(t, strings.Split(brokers, ",")...), topic)
		return
	}
	t.Run("in a bubble", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, karrowtest.New(t), topic) })
	})
	t.Run("on a port", func(t *testing.T) { test(t, karrowtest.Listen(t), topic) })
}

func valuesOf(t *testing.T, rows *batch.Rows) (values []string) {
	t.Helper()
	for rows.Next() {
		more, err := converter.Column[string](rows.Record(), "value")
		require.NoError(t, err)
		values = append(values, more...)
	}
	require.NoError(t, rows.Err())
	return values
}

func read(t *testing.T, kafka *karrowtest.Cluster, topic string) []string {
	t.Helper()
	rows, err := kafka.Source().Read(t.Context(), batch.Query{Topics: offsetrange.Topics(topic)})
	require.NoError(t, err)
	return valuesOf(t, rows)
}

func TestTransactions(t *testing.T) {
	onEachCluster(t, func(t *testing.T, kafka *karrowtest.Cluster, topic string) {
		kafka.CreateTopic(topic, 1)
		aborted, committed := kafka.Begin(), kafka.Begin()
		aborted.Produce(topic, karrowtest.Values(0, "aborted")...)
		aborted.Abort()
		assert.Equal(t, []int64{2}, committed.Produce(topic, karrowtest.Values(0, "committed")...))
		kafka.Produce(topic, karrowtest.Values(0, "behind")...)
		assert.Empty(t, read(t, kafka, topic))
		committed.Commit()
		assert.Equal(t, []string{"committed", "behind"}, read(t, kafka, topic))
	})
}

func TestTopicsChange(t *testing.T) {
	onEachCluster(t, func(t *testing.T, kafka *karrowtest.Cluster, topic string) {
		kafka.CreateTopic(topic, 1)
		kafka.Produce(topic, karrowtest.Values(0, "a", "b")...)
		kafka.DeleteRecords(topic, 0, 1)
		kafka.AddPartitions(topic, 2)
		kafka.Produce(topic, karrowtest.Values(1, "c")...)
		assert.Empty(t, kafka.Committed(topic))

		query := batch.Query{Topics: offsetrange.Topics(topic)}
		stream, err := kafka.Source().Stream(t.Context(), query, batch.StreamOptions{Group: &group.Config{ID: topic}})
		require.NoError(t, err)
		mb, err := stream.Next(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{"b", "c"}, valuesOf(t, mb.Rows))
		require.NoError(t, mb.Commit(t.Context()))
		stream.Close()
		assert.Equal(t, map[offsetrange.TopicPartition]int64{{Topic: topic}: 2, {Topic: topic, Partition: 1}: 1}, kafka.Committed(topic))

		kafka.DeleteTopic(topic)
		kafka.CreateTopic(topic, 2)
		assert.Equal(t, []int64{0}, kafka.Produce(topic, karrowtest.Values(0, "anew")...))
		assert.Equal(t, []string{"anew"}, read(t, kafka, topic))
		_, err = kafka.Source().Stream(t.Context(), query, batch.StreamOptions{Resume: mb.Positions()})
		var loss *offsetrange.DataLossError
		require.ErrorAs(t, err, &loss)
		assert.Equal(t, offsetrange.TopicReplaced, loss.Cause)
	})
}

func TestRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := karrowtest.NewRegistry(t)
		for _, value := range [][]byte{
			registry.Avro("a", `{"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}`).Frame([]byte{14}),
			registry.Protobuf("p", `syntax = "proto3"; message R { int64 id = 1; }`).Frame([]byte{8, 7}),
			registry.JSON("j", `{"type":"object","properties":{"id":{"type":"integer"}}}`).Frame([]byte(`{"id":7}`)),
		} {
			record := karrowtest.Batch(t, converter.Options{Value: registry.Client().Decoder()}, karrowtest.Record{Value: value})
			ids, err := converter.Column[int64](record, "value.id")
			require.NoError(t, err)
			assert.Equal(t, []int64{7}, ids)
		}
	})
}

func TestBatchesFromRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at, headers := time.UnixMilli(1234).UTC(), []converter.Header{{Key: "h", Value: []byte("v")}}
		records := append(karrowtest.Values(2, `{"n":1}`, `{"n":2}`), karrowtest.Record{Key: []byte("k"), Headers: headers, Timestamp: at})
		options := converter.Options{Value: fromjson.Infer(fromjson.Options{}), Headers: true}

		record := karrowtest.Batch(t, options, records...)
		numbers, err := converter.Column[*int64](record, "value.n")
		require.NoError(t, err)
		assert.ElementsMatch(t, []*int64{new(int64(1)), new(int64(2)), nil}, numbers)
		for row := range converter.Rows(karrowtest.Batch(t, converter.Options{Headers: true}, records[2])) {
			stamp, _ := row.Timestamp()
			assert.Equal(t, []any{"k", true, headers, at}, []any{string(row.Key()), row.Tombstone(), row.Headers(), stamp})
		}

		mb := karrowtest.MicroBatch(t, options, records...)
		assert.ErrorIs(t, mb.Commit(t.Context()), batch.ErrIncomplete)
		for mb.Next() {
		}
		assert.Len(t, mb.Moves(), 2)
		assert.NoError(t, mb.Commit(t.Context()))

		options.Where = "value.n > 5"
		assert.Zero(t, karrowtest.Batch(t, options, records...).NumRows())
	})
}
