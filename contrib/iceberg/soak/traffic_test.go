//go:build unix

package soak_test

import (
	"context"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const (
	events, state = "events", "state"
	partitions    = 3
)

// produce writes transactions until the context ends, and aborts some. What they came to, only a scan can tell.
func produce(ctx context.Context, t *testing.T, brokers []string, producer int, seed uint64) {
	random, serial := mathrand.New(mathrand.NewPCG(seed, uint64(producer))), 0
	for ctx.Err() == nil { // After a fault, a new client aborts what the last has left open.
		client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.TransactionalID(fmt.Sprint("producer", producer)), kgo.TransactionTimeout(20*time.Second))
		if err != nil {
			return
		}
		for err == nil && ctx.Err() == nil {
			var records []*kgo.Record
			for range 1 + random.IntN(300) {
				serial++
				records = append(records, eventOf(random, producer, serial), stateOf(random, producer, serial))
			}
			err = transact(client, records, kgo.TransactionEndTry(random.IntN(5) > 0))
			<-time.After(200 * time.Millisecond) // which leaves the cores to the jobs
		}
		client.Close()
		if err != nil {
			t.Logf("producer %d starts again: %v", producer, err)
		}
	}
}

func transact(client *kgo.Client, records []*kgo.Record, end kgo.TransactionEndTry) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(ctx, end)
}

// eventOf drifts: fields appear, prices stop being whole, and then come strays and records that are cut short.
func eventOf(random *mathrand.Rand, producer, serial int) *kgo.Record {
	price, quantity := fmt.Sprint(random.IntN(100)), "1"
	if serial > 3000 {
		price += ".5"
		quantity = []string{`"N/A"`, "2"}[min(random.IntN(200), 1)]
	}
	value := fmt.Appendf(nil, `{"id":%d,"price":%s,"quantity":%s,"field%d":true}`, 2*serial+producer, price, quantity, serial/10_000)
	if serial > 3000 && random.IntN(200) == 0 {
		value = value[:3]
	}
	return &kgo.Record{Topic: events, Key: fmt.Append(nil, serial), Value: value}
}

func stateOf(random *mathrand.Rand, producer, serial int) *kgo.Record {
	record := &kgo.Record{Topic: state, Key: fmt.Append(nil, random.IntN(2000))}
	if random.IntN(10) > 0 {
		record.Value = fmt.Appendf(nil, `{"id":%d}`, 2*serial+producer)
	}
	return record
}

// row is a record's place, and its id, or 0 if it is cut short.
type row struct {
	Partition int32 `json:"kafka_partition"`
	Offset    int64 `json:"kafka_offset"`
	ID        int64 `json:"id"`
}

// scan is the reference: another library's consumer, which sees every record before retention does.
type scan struct {
	client *kgo.Client
	// next is by topic and partition.
	next   map[string]map[int32]int64
	events []row
	latest map[string]row
}

func newScan(broker *testbroker.Broker) *scan {
	client := broker.NewClient(kgo.ConsumeTopics(events, state), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second))
	return &scan{client: client, next: map[string]map[int32]int64{events: {}, state: {}}, latest: map[string]row{}}
}

// poll takes what has come.
func (s *scan) poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	s.client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
		s.next[record.Topic][record.Partition] = record.Offset + 1
		var r row
		_ = json.Unmarshal(record.Value, &r) // One that is cut short has no id.
		r.Partition, r.Offset = record.Partition, record.Offset
		switch {
		case record.Attrs.IsControl():
		case record.Topic == events:
			s.events = append(s.events, r)
		case record.Value == nil:
			delete(s.latest, string(record.Key))
		default:
			s.latest[string(record.Key)] = r
		}
	})
}
