package batch_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

var seeds = flag.Uint64("seeds", 3, "how many random logs each property test reads")

func forEachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// requireSameRowsHoweverRead reads random parts of a topic under random settings.
// ends has each partition's end, by partition.
func requireSameRowsHoweverRead(t *testing.T, rng *rand.Rand, b *testbroker.Broker, topic string, ends []int64, committed testrows.Set) {
	t.Helper()
	for range 6 {
		poolConfig := consumerpool.Config{
			Memory:     pick[int64](rng, 1<<20, 4<<20, 0),
			FetchBytes: pick(rng, 1, 500, 10_000, 0),
			MaxIdle:    pick(rng, 1, 0),
		}
		source := openSized(t, b.Config(), poolConfig)

		// Reads on one source meet the consumers that earlier ones left, and
		// often go on where those stopped.
		from := map[offsetrange.TopicPartition]int64{}
		for range 5 {
			until, want := map[offsetrange.TopicPartition]int64{}, testrows.Set{}
			for number, end := range ends {
				partition := tp(topic, int32(number))
				if last, ok := from[partition]; !ok || last == end || rng.IntN(3) == 0 {
					from[partition] = pick(rng, 0, rng.Int64N(end+1))
				}
				until[partition] = pick(rng, end, from[partition]+rng.Int64N(end-from[partition]+1))
				want[partition] = testrows.Between(committed[partition], from[partition], until[partition])
			}
			query := batch.Query{
				Topics: offsetrange.Topics(topic), From: offsetrange.AtOffsets(from), Until: offsetrange.AtOffsets(until),
				MinPartitions:          pick(rng, 0, 0, 5, 40),
				MaxRecordsPerPartition: pick[int64](rng, 0, 0, 3, 50),
				Options: reader.Options{
					Convert:              converter.Options{Headers: true},
					BatchRows:            pick(rng, 1, 7, 100, 0),
					BatchBytes:           pick(rng, 1, 2000, 0),
					ReuseBuffers:         rng.IntN(2) == 0,
					DisableConsumerReuse: rng.IntN(5) == 0,
				},
			}
			t.Logf("%v to %v, %+v, split by %d and %d, %+v", from, until, poolConfig, query.MinPartitions, query.MaxRecordsPerPartition, query.Options)
			rows := requireRead(t, source, query, want)
			require.Equal(t, until, offsetsOf(rows.Positions()))
			from = until
		}
		requireLastRecords(t, rng, source, topic, from, committed)
		source.Close()
		require.Zero(t, source.Stats().Pool.HeldBytes)
	}
}

func TestSettingsNeverChangeTheRows(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, rng *rand.Rand) {
		const partitions = 3
		b := testbroker.New(t)
		topic := b.Topic(partitions)
		committed := testrows.Set{}
		type pending struct {
			*testbroker.Transaction
			commits bool
		}
		for range 2 {
			transactions := []pending{{b.Begin(), true}, {b.Begin(), false}}
			for range 20 {
				partition, records := rng.Int32N(partitions), testrows.Random(rng, 1+rng.IntN(30))
				if rng.IntN(3) > 0 {
					records = b.ProduceCompressed(topic, partition, pick(rng, testbatch.Codecs()...), records...)
				} else if tx := pick(rng, transactions...); tx.commits {
					records = tx.Produce(topic, partition, records...)
				} else {
					tx.Produce(topic, partition, records...)
					continue
				}
				committed[tp(topic, partition)] = append(committed[tp(topic, partition)], records...)
			}
			transactions[0].Commit()
			transactions[1].Abort()
		}
		ends := make([]int64, partitions)
		for partition := range ends {
			ends[partition] = b.End(topic, int32(partition))
		}
		requireSameRowsHoweverRead(t, rng, b, topic, ends, committed)
	})
}

func TestSettingsNeverChangeTheRowsOfACompactedLog(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, rng *rand.Rand) {
		f := testbroker.Fake(t)
		log := f.Script()
		var committed []testbatch.Record
		var end int64
		outcomes := map[int64]testbatch.Marker{} // of each producer's open transaction
		finish := func(producer int64) {
			if marker, open := outcomes[producer]; open {
				log.Append(testbatch.Batch{From: end, Producer: producer, Marker: marker})
				delete(outcomes, producer)
				end++
			}
		}
		for range 60 {
			producer := pick[int64](rng, 0, 0, 1, 2)
			if _, open := outcomes[producer]; producer != 0 && !open {
				outcomes[producer] = pick(rng, testbatch.Abort, testbatch.Commit)
			}
			// Compaction removes whole batches, all of a batch's records, or some.
			next := testbatch.Batch{From: end + pick[int64](rng, 0, 0, 9), Producer: producer}
			survival := pick(rng, 0, 0.3, 1, 1)
			records := testrows.Random(rng, 1+rng.IntN(20))
			for i, record := range records {
				if record.Offset = next.From + int64(i); rng.Float64() < survival {
					next.Records, next.Codec = append(next.Records, record), pick(rng, testbatch.Codecs()...)
				}
			}
			end = next.From + int64(len(records))
			next.Until = end
			log.Append(next)
			if outcomes[producer] != testbatch.Abort {
				committed = append(committed, next.Records...)
			}
			if rng.IntN(3) == 0 {
				finish(producer)
			}
			if rng.IntN(20) == 0 {
				log.Elect(end)
			}
		}
		finish(1)
		finish(2)
		requireSameRowsHoweverRead(t, rng, f.Broker, log.Topic, []int64{end}, testrows.Set{tp(log.Topic, 0): committed})
	})
}
