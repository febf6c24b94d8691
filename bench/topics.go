package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	keyBytes = 16
	// producerBatchBytes is the Java producer's default batch.size.
	producerBatchBytes = 16 << 10
)

// A topic describes seeded records: equal descriptions give equal rows.
type topic struct {
	Name         string
	Partitions   int32
	PerPartition int64
	ValueBytes   int
	// Events names a kind of value for [encoderOf], whose size ValueBytes then only estimates.
	Events     string
	Zstd       bool
	BatchBytes int32 // of the producer; by default producerBatchBytes
	// Zeros makes values that compress to next to nothing.
	Zeros bool
	// Updated gives each key two records, which are a few offsets apart.
	Updated bool
	// Placed adds the fields shop, one of 1,000, and at, which for 2% is up to a week before the stamp.
	Placed bool
	// Spacing is the time between the stamps of a partition's records; by default 1 ms.
	Spacing time.Duration
}

func (t topic) records() int64 { return int64(t.Partitions) * t.PerPartition }

// scaled applies -scale. The name shows the size, so that kept topics of different sizes do not clash.
func (l *lab) scaled(t topic) topic {
	t.PerPartition = max(1, int64(float64(t.PerPartition)*l.scale))
	t.Name += "-" + strconv.FormatInt(t.records(), 10)
	return t
}

// fill creates the topic and produces its records, unless an earlier run kept it.
func (l *lab) fill(ctx context.Context, t topic) error {
	_, err := l.admin.CreateTopic(ctx, t.Partitions, 1, map[string]*string{"retention.ms": new("-1"), "max.message.bytes": new("104857600")}, t.Name)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil // every run checks the row count
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", t.Name, err)
	}
	l.created = append(l.created, t.Name)
	log.Printf("filling %s", t.Name)
	if err := produce(ctx, l.brokers, t); err != nil {
		return fmt.Errorf("fill %s: %w", t.Name, err)
	}
	return nil
}

// dropTopics deletes the topics that this run created, even after an interrupt.
func (l *lab) dropTopics(ctx context.Context) error {
	if l.keepTopics || len(l.created) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	deleted, err := l.admin.DeleteTopics(ctx, l.created...)
	l.created = nil
	return errors.Join(err, deleted.Error())
}

const fillTimeout = 10 * time.Minute

func produce(ctx context.Context, brokers []string, t topic) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	codec := kgo.NoCompression()
	if t.Zstd {
		codec = kgo.ZstdCompression()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(cmp.Or(t.BatchBytes, producerBatchBytes)),
		kgo.ProducerBatchCompression(codec),
		kgo.BrokerMaxWriteBytes(max(t.BatchBytes+mib, 64*mib)), // A broker hangs up on a request of over 100 MiB.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1<<30),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := awaitLeaders(ctx, kadm.NewClient(client), t); err != nil {
		return err
	}

	// Flushing by hand fills the batches, whatever the machine's pace.
	flushBytes := max(32<<20, int64(t.Partitions)*int64(t.BatchBytes))
	flushEvery := max(1, flushBytes/(int64(t.Partitions)*int64(t.ValueBytes)))
	events := newEventSource(t.ValueBytes)
	encode := encoderOf(t.Events)
	for from := int64(0); from < t.PerPartition; from += flushEvery {
		failure := kgo.AbortingFirstErrPromise(client)
		for offset := from; offset < min(from+flushEvery, t.PerPartition); offset++ {
			for partition := range t.Partitions {
				key, value := events.next()
				if t.Zeros {
					clear(value)
				}
				if t.Updated {
					key = updatedKey(offset, t.PerPartition)
				}
				if encode != nil {
					if value, err = encode(newPlainEvent(events.random)); err != nil {
						return err
					}
				}
				stamp := firstTimestamp.Add(time.Duration(offset) * cmp.Or(t.Spacing, time.Millisecond))
				if t.Placed {
					value = events.place(value, stamp)
				}
				client.Produce(ctx, &kgo.Record{Topic: t.Name, Partition: partition, Key: key, Value: value, Timestamp: stamp}, failure.Promise())
			}
		}
		if err := errors.Join(client.Flush(ctx), failure.Err()); err != nil {
			return err
		}
	}
	return nil
}

// updatedKey pairs the records as ABAB or as CCDD, at random, so that the later ones form no long runs.
func updatedKey(offset, end int64) []byte {
	first := offset &^ 3
	interleaved := first+4 <= end && rand.NewPCG(uint64(first), 0).Uint64()%2 == 0
	number := offset / 2
	if interleaved {
		number = first/2 + offset%2
	}
	return fmt.Appendf(nil, "%0*x", keyBytes, number)
}

// awaitLeaders waits until every partition of a new topic answers.
func awaitLeaders(ctx context.Context, admin *kadm.Client, t topic) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		ends, err := admin.ListEndOffsets(ctx, t.Name)
		if err = errors.Join(err, ends.Error()); err == nil && len(ends[t.Name]) == int(t.Partitions) {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

var (
	firstTimestamp = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	eventKinds     = []string{"view", "click", "search", "add_to_cart", "checkout", "refund"}
	noteWords      = []string{
		"order", "parcel", "left", "at", "the", "door", "customer", "asked", "for", "a", "blue", "gift",
		"wrap", "express", "delivery", "returned", "invoice", "paid", "by", "card", "warehouse", "north",
	}
)

// An eventSource makes keys and JSON values of an exact size, the same ones in every run.
type eventSource struct {
	random     *rand.Rand
	valueBytes int
	prose      []byte // notes are cut from it
	id         int64
}

func newEventSource(valueBytes int) *eventSource {
	s := &eventSource{random: rand.New(rand.NewPCG(1, 2)), valueBytes: valueBytes}
	for len(s.prose) < 1<<20+valueBytes {
		s.prose = append(append(s.prose, noteWords[s.random.IntN(len(noteWords))]...), ' ')
	}
	return s
}

func (s *eventSource) next() (key, value []byte) {
	s.id++
	var user [keyBytes / 2]byte
	binary.BigEndian.PutUint64(user[:], s.random.Uint64())
	key = hex.AppendEncode(make([]byte, 0, keyBytes+s.valueBytes), user[:])

	const end = `"}`
	value = fmt.Appendf(key[keyBytes:], `{"id":%d,"user":%d,"kind":"%s","cents":%d,"note":"`,
		s.id, s.random.IntN(1e6), eventKinds[s.random.IntN(len(eventKinds))], s.random.IntN(1e5))
	note := s.prose[s.random.IntN(len(s.prose)-s.valueBytes):][:s.valueBytes-len(value)-len(end)]
	return key, append(append(value, note...), end...)
}

func (s *eventSource) place(value []byte, stamp time.Time) []byte {
	if s.random.IntN(50) == 0 {
		stamp = stamp.Add(-24*time.Hour - time.Duration(s.random.Int64N(int64(6*24*time.Hour))))
	}
	return fmt.Appendf(nil, `{"shop":"shop-%d","at":"%s",%s`, s.random.IntN(1000), stamp.Format(time.RFC3339), value[1:])
}
