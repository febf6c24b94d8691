package testbroker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

// Record is one Kafka record. Producing ignores its Offset, and returns a copy
// with the offset that the broker gave it.
type Record = testbatch.Record

// Produce appends the records as exactly one uncompressed batch.
func (b *Broker) Produce(topic string, partition int32, records ...Record) []Record {
	b.t.Helper()
	return b.ProduceCompressed(topic, partition, testbatch.None, records...)
}

// ProduceCompressed appends the records as exactly one batch.
func (b *Broker) ProduceCompressed(topic string, partition int32, codec testbatch.Codec, records ...Record) []Record {
	b.t.Helper()
	return b.ProduceEach(topic, codec, map[int32][]Record{partition: records})[partition]
}

// ProduceValues appends one batch of keyless records, stamped with the present time.
func (b *Broker) ProduceValues(topic string, partition int32, values ...string) []Record {
	b.t.Helper()
	records := make([]Record, len(values))
	for i, value := range values {
		records[i] = Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}
	}
	return b.Produce(topic, partition, records...)
}

// Fill appends count records made by testbatch.Numbered, perBatch to a batch.
func (b *Broker) Fill(topic string, partition int32, count, perBatch int) []Record {
	b.t.Helper()
	end := b.End(topic, partition)
	var written []Record
	for records := range slices.Chunk(testbatch.Numbered(end, end+int64(count)), perBatch) {
		written = append(written, b.Produce(topic, partition, records...)...)
	}
	return written
}

// ProduceEach appends one batch to each of many partitions, in one request to each leader.
func (b *Broker) ProduceEach(topic string, codec testbatch.Codec, records map[int32][]Record) map[int32][]Record {
	b.t.Helper()
	written := map[int32][]Record{}
	b.await("produce to "+topic, func(ctx context.Context) error {
		described, err := b.describe(ctx, topic)
		if err != nil {
			return err
		}
		byLeader := map[int32][]kmsg.ProduceRequestTopicPartition{}
		for _, p := range described.Partitions {
			if len(records[p.Partition]) > 0 && written[p.Partition] == nil {
				batch := testbatch.Batch{Records: renumber(records[p.Partition], 0), Codec: codec, LeaderEpoch: -1}
				byLeader[p.Leader] = append(byLeader[p.Leader], kmsg.ProduceRequestTopicPartition{Partition: p.Partition, Records: batch.Encode()})
			}
		}
		var refusal error
		for leader, partitions := range byLeader {
			request := kmsg.NewPtrProduceRequest()
			request.Acks, request.TimeoutMillis = -1, int32(patience.Milliseconds())
			request.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: described.TopicID, Partitions: partitions}}
			response, err := request.RequestWith(ctx, b.client.Broker(int(leader)))
			if err != nil {
				return err
			}
			for _, p := range response.Topics[0].Partitions {
				switch err := kerr.ErrorForCode(p.ErrorCode); {
				case err == nil:
					written[p.Partition] = renumber(records[p.Partition], p.BaseOffset)
				case kerr.IsRetriable(err):
					refusal = err
				default:
					require.NoError(b.t, err, "produce to %s-%d", topic, p.Partition)
				}
			}
		}
		return refusal
	})
	for partition := range records {
		require.Len(b.t, written[partition], len(records[partition]), "%s has no partition %d", topic, partition)
	}
	return written
}

func renumber(records []Record, first int64) []Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Offset = first + int64(i)
	}
	return records
}

// Transaction is an open transaction of a producer of its own. One that the
// test neither commits nor aborts stays open.
type Transaction struct {
	b       *Broker
	client  *kgo.Client
	touched map[topicPartition]struct{}
}

type topicPartition struct {
	topic     string
	partition int32
}

// Begin opens a transaction.
func (b *Broker) Begin() *Transaction {
	b.t.Helper()
	client := b.NewClient(
		kgo.TransactionalID(Name()),
		kgo.TransactionTimeout(5*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(),
	)
	b.await("begin a transaction", func(context.Context) error { return client.BeginTransaction() })
	return &Transaction{b, client, map[topicPartition]struct{}{}}
}

// Produce appends records inside the transaction.
func (tx *Transaction) Produce(topic string, partition int32, records ...Record) []Record {
	t := tx.b.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	tx.touched[topicPartition{topic, partition}] = struct{}{}
	outcome := kgo.AbortingFirstErrPromise(tx.client)
	sent := make([]*kgo.Record, len(records))
	for i, r := range records {
		sent[i] = &kgo.Record{Topic: topic, Partition: partition, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
		for _, header := range r.Headers {
			sent[i].Headers = append(sent[i].Headers, kgo.RecordHeader{Key: header.Key, Value: header.Value})
		}
		tx.client.Produce(ctx, sent[i], outcome.Promise())
	}
	require.NoError(t, tx.client.Flush(ctx))
	require.NoError(t, outcome.Err())

	written := slices.Clone(records)
	for i := range written {
		written[i].Offset = sent[i].Offset
	}
	return written
}

// Commit commits the transaction and waits for its markers.
func (tx *Transaction) Commit() {
	tx.b.t.Helper()
	tx.end(kgo.TryCommit)
}

// Abort aborts the transaction and waits for its markers.
func (tx *Transaction) Abort() {
	tx.b.t.Helper()
	tx.b.aborted.Store(true)
	tx.end(kgo.TryAbort)
}

// end waits because Kafka answers before it writes the markers. Nothing else
// may write to the transaction's partitions meanwhile.
func (tx *Transaction) end(how kgo.TransactionEndTry) {
	b := tx.b
	b.t.Helper()
	markers := map[topicPartition]int64{}
	for tp := range tx.touched {
		markers[tp] = b.End(tp.topic, tp.partition)
	}
	require.NoError(b.t, tx.client.EndTransaction(b.t.Context(), how))
	for tp, marker := range markers {
		b.await("wait for a transaction marker", func(ctx context.Context) error {
			end, err := b.latest(ctx, tp.topic, tp.partition, false)
			if err == nil && end <= marker {
				return fmt.Errorf("%s-%d still ends at %d", tp.topic, tp.partition, end)
			}
			return err
		})
	}
}
