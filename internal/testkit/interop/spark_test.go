package interop_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

var updateFixtures = flag.Bool("update", false, "copy what Spark and Debezium write to the fixtures of go test")

// The names are fixed because the fixtures hold them.
const (
	orders   = "karrow-spark-orders"    // partitions of 21, 11 and 1 records, stamped 1000, 2000, ...
	ordersEU = "karrow-spark-orders-eu" // nulls, headers and the broker's timestamps
	payments = "karrow-spark-payments"  // committed, aborted and open transactions
	trimmed  = "karrow-spark-trimmed"   // offsets 4 to 9
)

func fillSparkTopics(b *testbroker.Broker) {
	b.CreateTopic(orders, 3)
	for partition, count := range []int64{21, 11, 1} {
		records := testbatch.Numbered(0, count)
		for i := range records {
			records[i].Timestamp = 1000 * int64(i+1)
		}
		b.Produce(orders, int32(partition), records...)
	}

	b.CreateTopic(ordersEU, 2, "message.timestamp.type=LogAppendTime")
	b.ProduceCompressed(ordersEU, 1, testbatch.Zstd,
		testbatch.Record{},
		testbatch.Record{Key: []byte{}, Value: []byte{}},
		testbatch.Record{Key: []byte{0, 0xff}, Headers: []testbatch.Header{
			{Key: "twice", Value: []byte("1")}, {Key: "null"}, {Key: "twice", Value: []byte{}}, {Key: "größe", Value: []byte{0x80}},
		}})

	b.CreateTopic(payments, 1)
	for _, end := range []func(*testbroker.Transaction){
		(*testbroker.Transaction).Abort, (*testbroker.Transaction).Commit, (*testbroker.Transaction).Abort, func(*testbroker.Transaction) {},
	} {
		tx := b.Begin()
		tx.Produce(payments, 0, testbatch.Numbered(0, 2)...)
		end(tx)
	}

	b.CreateTopic(trimmed, 1)
	b.Fill(trimmed, 0, 10, 2)
	b.DeleteRecords(trimmed, 0, 4)
}

// byPartition is JSON with a value for each partition of orders.
func byPartition(values ...int64) string {
	var fields []string
	for partition, value := range values {
		fields = append(fields, fmt.Sprintf(`"%d":%d`, partition, value))
	}
	return fmt.Sprintf(`{%q:{%s}}`, orders, strings.Join(fields, ","))
}

// sparkScenario is a job for Spark, and what is then demanded of karrow.
type sparkScenario struct {
	name  string
	job   sparkJob
	check func(*testing.T, sparkJob, sparkOutcome)
}

func TestSpark(t *testing.T) {
	broker := testbroker.Real(t)
	fillSparkTopics(broker)
	scenarios := slices.Concat(sparkStreams(t.TempDir()), sparkReads(), sparkRefusals(t.TempDir()))
	var jobs []sparkJob
	for _, s := range scenarios {
		s.job.Options["kafka.bootstrap.servers"] = strings.Join(broker.Addrs(), ",")
		s.job.Options["kafka.fetch.max.wait.ms"] = "10" // or each task waits for the last one's long poll
		jobs = append(jobs, s.job)
	}
	for i, outcome := range runSpark(t, jobs) {
		t.Run(scenarios[i].name, func(t *testing.T) { scenarios[i].check(t, jobs[i], outcome) })
	}
}

func sparkReads() []sparkScenario {
	read := func(name string, rows int, o options) sparkScenario {
		return sparkScenario{"read/" + name, sparkJob{Options: o}, func(t *testing.T, job sparkJob, spark sparkOutcome) {
			require.Empty(t, spark.Error)
			require.Len(t, spark.Batches[0], rows)
			plan := requireSameRows(t, job, spark)
			if o["subscribe"] != payments { // whose markers hide the ends of Spark's ranges
				assert.ElementsMatch(t, rangesOfSpark(spark.Batches[0]), describe(plan.Ranges))
			}
		}}
	}
	return []sparkScenario{
		read("every column", 36, options{"SUBSCRIBE": " " + orders + ",, " + ordersEU, "includeheaders": "TRUE"}),
		read("pattern matches part of a name", 36, options{"subscribePattern": "spark-ord"}),
		read("anchored pattern", 33, options{"subscribePattern": "spark-orders$|^spark"}),
		read("assign", 22, options{"assign": fmt.Sprintf(`{%q:[2,0]}`, orders), "startingOffsets": "Earliest", "maxOffsetsPerTrigger": "1"}),
		read("offsets", 15, options{"subscribe": orders, "startingOffsets": byPartition(5, -2, 1), "endingOffsets": byPartition(9, -1, 1)}),
		read("timestamps beat offsets", 9, options{
			"subscribe": orders, "startingOffsetsByTimestamp": byPartition(2500, 9000, 0), "startingOffsets": "latest",
			"endingOffsetsByTimestamp": byPartition(8000, 99000, 1001), "endingOffsets": byPartition(0, 0, 0),
		}),
		read("one timestamp beats all", 10, options{
			"subscribe": orders, "startingTimestamp": "9000", "startingOffsetsByTimestamp": byPartition(0, 0, 0),
			"endingTimestamp": "15001", "endingOffsetsByTimestamp": byPartition(0, 0, 0), "startingOffsetsByTimestampStrategy": "LATEST",
		}),
		read("uncommitted by default", 8, options{"subscribe": payments}),
		read("committed", 2, options{"subscribe": payments, "kafka.isolation.level": "read_committed"}),
		read("tolerated loss", 6, options{"subscribe": trimmed, "startingOffsets": `{"` + trimmed + `":{"0":1}}`, "failOnDataLoss": "false"}),
		read("minPartitions", 33, options{"subscribe": orders, "minPartitions": "7"}),
		read("maxRecordsPerPartition", 33, options{
			"subscribe": orders, "maxRecordsPerPartition": "4", "startingOffsets": byPartition(0, 0, 0), "endingOffsets": byPartition(21, 11, 1),
		}),
		read("both splits", 33, options{"subscribe": orders, "minPartitions": "9", "maxRecordsPerPartition": "12"}),
		{"read/only karrow splits up to latest", sparkJob{Options: options{"subscribe": orders, "maxRecordsPerPartition": "8"}}, requireFinerRanges},
	}
}

// requireFinerRanges pins a difference: Spark forgets maxRecordsPerPartition when a read ends at latest.
func requireFinerRanges(t *testing.T, job sparkJob, spark sparkOutcome) {
	require.Empty(t, spark.Error)
	assert.Len(t, rangesOfSpark(spark.Batches[0]), 3)
	assert.Len(t, requireSameRows(t, job, spark).Ranges, 6)
}

func openLikeSpark(t *testing.T, job sparkJob) (*batch.Source, batch.SparkSettings, error) {
	t.Helper()
	mode := batch.SparkBatch
	if job.Checkpoint != "" {
		mode = batch.SparkStream
	}
	settings, err := batch.FromSpark(job.Options, mode)
	if err != nil {
		return nil, settings, err
	}
	source, err := batch.Open(settings.Cluster)
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source, settings, nil
}

func requireSameRows(t *testing.T, job sparkJob, spark sparkOutcome) batch.Plan {
	source, settings, err := openLikeSpark(t, job)
	require.NoError(t, err)
	read, err := source.Read(t.Context(), settings.Query)
	require.NoError(t, err)
	rows, err := rowsOf(read)
	require.NoError(t, err)

	var columns []string
	for _, field := range read.Schema().Fields() {
		columns = append(columns, field.Name)
	}
	assert.Equal(t, spark.Columns, columns)
	assert.Equal(t, rowsOfSpark(spark.Batches...), rows)
	return read.Plan()
}

// sparkRefusals also match Spark's message, so that it fails for the reason meant.
func sparkRefusals(dir string) []sparkScenario {
	refusal := func(name, checkpoint, reason string, o options) sparkScenario {
		o["subscribe"] = orders
		return sparkScenario{"refused/" + name, sparkJob{Options: o, Checkpoint: checkpoint}, func(t *testing.T, job sparkJob, spark sparkOutcome) {
			assert.Contains(t, strings.ToLower(spark.Error), strings.ToLower(reason))
			source, settings, err := openLikeSpark(t, job)
			if err == nil {
				_, err = source.Plan(t.Context(), settings.Query)
			}
			assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		}}
	}
	return []sparkScenario{
		refusal("two selections", "", "only one of", options{"subscribePattern": "x"}),
		refusal("start at latest", "", "can't be latest", options{"startingOffsets": byPartition(0, -1, 0)}),
		refusal("end at earliest", "", "can't be earliest", options{"endingOffsets": "earliest"}),
		refusal("start after end", "", "greater than", options{"startingOffsets": byPartition(5, 0, 0), "endingOffsets": byPartition(4, 1, 1)}),
		refusal("partition left out", "", "partitions", options{"startingOffsets": byPartition(0, 0)}),
		refusal("unmatched timestamp", "", "no offset matched", options{"startingTimestamp": "9000"}),
		refusal("minimum above maximum", "", "is higher than", options{"minOffsetsPerTrigger": "2", "maxOffsetsPerTrigger": "1"}),
		refusal("offset reset", "", "auto.offset.reset", options{"kafka.auto.offset.reset": "earliest"}),
		refusal("auto commit", "", "enable.auto.commit", options{"kafka.enable.auto.commit": "false"}),
		refusal("end of a stream", dir, "not valid in streaming", options{"endingOffsets": "latest"}),
	}
}

func sparkStreams(dir string) []sparkScenario {
	stream := func(name string, job sparkJob, check func(*testing.T, sparkJob, sparkOutcome)) sparkScenario {
		o := options{"subscribe": orders, "startingOffsets": byPartition(2, -2, -2), "maxOffsetsPerTrigger": "12"}
		maps.Copy(o, job.Options)
		maps.DeleteFunc(o, func(_, value string) bool { return value == "" })
		job.Options, job.Checkpoint = o, filepath.Join(dir, name)
		return sparkScenario{"stream/" + name, job, func(t *testing.T, job sparkJob, spark sparkOutcome) {
			if job.CrashInBatch > 0 {
				require.Len(t, spark.Batches, job.CrashInBatch, spark.Error)
			} else {
				require.Empty(t, spark.Error)
			}
			if *updateFixtures {
				fixture := filepath.Join("..", "..", "..", "batch", "testdata", "spark", name)
				require.NoError(t, os.RemoveAll(fixture))
				require.NoError(t, os.CopyFS(fixture, os.DirFS(job.Checkpoint)))
			}
			check(t, job, spark)
		}}
	}
	return []sparkScenario{
		stream("committed", sparkJob{Options: options{"endingTimestamp": "3000"}}, requireContinued),
		stream("uncommitted", sparkJob{Options: options{"minPartitions": "5"}, CrashInBatch: 2}, requireContinued),
		stream("first-uncommitted", sparkJob{CrashInBatch: 1}, requireContinued),
		stream("from-latest", sparkJob{Options: options{"startingOffsets": ""}}, requireContinued),
		stream("named-source", sparkJob{CrashInBatch: 1, SourceName: "orders", Conf: options{
			"spark.sql.streaming.offsetLog.formatVersion": "2", "spark.sql.streaming.queryEvolution.enableSourceEvolution": "true",
		}}, requireContinued),
		stream("beside-rate-source", sparkJob{CrashInBatch: 1, BesideRateSource: true}, requireContinued),
		stream("two-sources", sparkJob{CrashInBatch: 1, TwoSources: true}, func(t *testing.T, job sparkJob, _ sparkOutcome) {
			_, err := streamLikeSpark(t, job, job.Checkpoint)
			require.ErrorIs(t, err, batch.ErrCheckpointAmbiguous)
		}),
	}
}

type microBatch struct {
	id     int64
	ranges []string
	rows   []row
}

func streamLikeSpark(t *testing.T, job sparkJob, checkpoint string) (batches []microBatch, err error) {
	t.Helper()
	source, settings, err := openLikeSpark(t, job)
	require.NoError(t, err)
	dir, err := batch.OpenCheckpointDir(checkpoint)
	require.NoError(t, err)
	defer dir.Close()
	settings.Stream.Checkpoint, settings.Stream.AvailableNow = dir, true
	stream, err := source.Stream(t.Context(), settings.Query, settings.Stream)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for mb, err := range stream.All(t.Context()) {
		require.NoError(t, err)
		rows, err := rowsOf(mb)
		require.NoError(t, err)
		require.NoError(t, mb.Commit(t.Context()))
		batches = append(batches, microBatch{mb.ID, describe(mb.Ranges), rows})
	}
	return batches, nil
}

// requireContinued demands that Spark and then karrow read what karrow alone does.
func requireContinued(t *testing.T, job sparkJob, spark sparkOutcome) {
	continued, err := streamLikeSpark(t, job, job.Checkpoint)
	require.NoError(t, err)
	committed := spark.Batches
	if job.CrashInBatch > 0 {
		last := job.CrashInBatch - 1
		committed = committed[:last]
		require.NotEmpty(t, continued)
		assert.ElementsMatch(t, rangesOfSpark(spark.Batches[last]), continued[0].ranges)
		assert.Equal(t, rowsOfSpark(spark.Batches[last]), continued[0].rows)
	}
	together := rowsOfSpark(committed...)
	for i, mb := range continued {
		assert.EqualValues(t, len(committed)+i, mb.id)
		together = append(together, mb.rows...)
	}

	fresh, err := streamLikeSpark(t, job, t.TempDir())
	require.NoError(t, err)
	var alone []row
	for _, mb := range fresh {
		alone = append(alone, mb.rows...)
	}
	assert.Equal(t, sorted(alone), sorted(together))
}
