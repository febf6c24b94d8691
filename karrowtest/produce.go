package karrowtest

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// Record is a record to produce.
type Record struct {
	Partition int32
	// Key and Value are null if nil.
	Key, Value []byte
	Headers    []converter.Header
	// Timestamp defaults to now. Kafka keeps its milliseconds.
	Timestamp time.Time
}

// Values makes records without keys for one partition.
func Values(partition int32, values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i] = Record{Partition: partition, Value: []byte(value)}
	}
	return records
}

// Produce appends records to a topic, and returns their offsets once they can be read.
func (c *Cluster) Produce(topic string, records ...Record) []int64 {
	c.t.Helper()
	return c.produce(c.client, topic, records)
}

func (c *Cluster) produce(client *kgo.Client, topic string, records []Record) (offsets []int64) {
	c.t.Helper()
	sent := make([]*kgo.Record, len(records))
	for i, r := range records {
		sent[i] = &kgo.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp}
		for _, header := range r.Headers {
			sent[i].Headers = append(sent[i].Headers, kgo.RecordHeader{Key: header.Key, Value: header.Value})
		}
	}
	c.do("producing to "+topic, func(ctx context.Context) error { return client.ProduceSync(ctx, sent...).FirstErr() })
	for _, r := range sent {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

// Transaction is an open transaction. Until it ends, it holds back its partitions' later records.
type Transaction struct {
	cluster *Cluster
	client  *kgo.Client
	touched map[offsetrange.TopicPartition]bool
}

// Begin opens a transaction, with a producer of its own.
func (c *Cluster) Begin() *Transaction {
	c.t.Helper()
	client := c.newClient(kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(15*time.Minute))
	c.await("beginning a transaction", func(context.Context) error { return client.BeginTransaction() })
	return &Transaction{c, client, map[offsetrange.TopicPartition]bool{}}
}

// Produce appends records within the transaction, and returns their offsets.
func (tx *Transaction) Produce(topic string, records ...Record) []int64 {
	tx.cluster.t.Helper()
	for _, r := range records {
		tx.touched[offsetrange.TopicPartition{Topic: topic, Partition: r.Partition}] = true
	}
	return tx.cluster.produce(tx.client, topic, records)
}

// Commit lets the records be read. Its marker takes an offset in each of their partitions.
func (tx *Transaction) Commit() {
	tx.cluster.t.Helper()
	tx.end(kgo.TryCommit)
}

// Abort discards the records. Its marker takes an offset in each of their partitions.
func (tx *Transaction) Abort() {
	tx.cluster.t.Helper()
	tx.cluster.hasAborted.Store(true)
	tx.end(kgo.TryAbort)
}

// end waits for the markers, which Kafka writes after it has answered.
func (tx *Transaction) end(how kgo.TransactionEndTry) {
	c := tx.cluster
	c.t.Helper()
	markers := map[offsetrange.TopicPartition]int64{}
	for tp := range tx.touched {
		c.await("looking up the end of "+tp.String(), func(ctx context.Context) (err error) {
			markers[tp], err = c.endOf(ctx, tp)
			return err
		})
	}
	c.do("ending a transaction", func(ctx context.Context) error { return tx.client.EndTransaction(ctx, how) })
	for tp, marker := range markers {
		c.await("waiting for a marker in "+tp.String(), func(ctx context.Context) error {
			end, err := c.endOf(ctx, tp)
			if err == nil && end <= marker {
				return errors.New("the partition has not grown")
			}
			return err
		})
	}
}

func (c *Cluster) endOf(ctx context.Context, tp offsetrange.TopicPartition) (int64, error) {
	ends, err := kadm.NewClient(c.client).ListEndOffsets(ctx, tp.Topic)
	end, _ := ends.Lookup(tp.Topic, tp.Partition)
	return end.Offset, errors.Join(err, end.Err)
}
