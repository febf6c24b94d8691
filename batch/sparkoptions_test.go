package batch_test

import (
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

type sparkOptions = map[string]string

// sparkJob adds brokers and a topic to the options. The value "none" removes one.
func sparkJob(options sparkOptions) sparkOptions {
	job := sparkOptions{"kafka.bootstrap.servers": "localhost:9092", "subscribe": "a"}
	maps.Copy(job, options)
	maps.DeleteFunc(job, func(_, value string) bool { return value == "none" })
	return job
}

func fromSpark(t *testing.T, mode batch.SparkMode, options sparkOptions) batch.SparkSettings {
	t.Helper()
	settings, err := batch.FromSpark(sparkJob(options), mode)
	require.NoError(t, err)
	return settings
}

func TestSparkDefaults(t *testing.T) {
	want := batch.SparkSettings{
		Cluster: cluster.Config{Brokers: []string{"localhost:9092"}, Isolation: cluster.ReadUncommitted},
		Query:   whole("a"),
	}
	assert.Equal(t, want, fromSpark(t, batch.SparkBatch, nil))
	want.Query.From = offsetrange.AtLatest()
	assert.Equal(t, want, fromSpark(t, batch.SparkStream, nil))
}

func TestSparkOptionsInAnyLetterCase(t *testing.T) {
	want := batch.SparkSettings{
		Cluster: cluster.Config{Brokers: []string{"1:1", "2:2"}, RetryTimeout: 4*time.Second + 30*time.Millisecond},
		Query:   batch.Query{Topics: offsetrange.Topics("Orders", "b"), From: offsetrange.AtEarliest(), MinPartitions: 6, MaxRecordsPerPartition: 7},
		Stream:  batch.StreamOptions{MaxOffsets: math.MaxInt64, MinOffsets: 9, MaxDelay: 2 * time.Minute, DiscoveryInterval: 30 * time.Second},
	}
	want.Query.AllowDataLoss, want.Query.Convert.Headers, want.Query.PollTimeout = true, true, 512*time.Millisecond
	for _, spell := range []func(string) string{strings.Clone, strings.ToLower, strings.ToUpper} {
		options := sparkOptions{spell("subscribe"): " Orders, ,b,"}
		for key, value := range (sparkOptions{
			"kafka.bootstrap.servers": "1:1,2:2", "kafka.isolation.level": "read_committed", "kafka.default.api.timeout.ms": "1000",
			"startingOffsets": " Earliest ", "failOnDataLoss": "False", "includeHeaders": "True", "kafkaConsumer.pollTimeoutMs": "512",
			"fetchOffset.numRetries": "4", "fetchOffset.retryIntervalMs": "10", "minPartitions": "6", "maxRecordsPerPartition": "7",
			"maxOffsetsPerTrigger": "9223372036854775807", "minOffsetsPerTrigger": "9", "maxTriggerDelay": "2min",
			"partition.metadata.cache.ttl.ms": "30000",
		}) {
			options[spell(key)] = spell(value)
		}
		got, err := batch.FromSpark(options, batch.SparkStream)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestSparkSelections(t *testing.T) {
	assigned := fromSpark(t, batch.SparkBatch, sparkOptions{"subscribe": "none", "assign": `{"a":[1,0],"b":[2]}`})
	assert.Equal(t, offsetrange.Partitions(tp("a", 0), tp("a", 1), tp("b", 2)), assigned.Query.Topics)

	for pattern, want := range map[string][]string{
		"orders":       {"orders", "orders-eu", "old-orders"},
		"^orders":      {"orders", "orders-eu"},
		"eu$|^old":     {"orders-eu", "old-orders"},
		"(?i)S-[A-E]u": {"orders-eu"},
	} {
		topics := fromSpark(t, batch.SparkBatch, sparkOptions{"subscribe": "none", "subscribePattern": pattern}).Query.Topics
		var got []string
		for _, topic := range []string{"orders", "orders-eu", "old-orders", "payments"} {
			if topics.Contains(tp(topic, 0)) {
				got = append(got, topic)
			}
		}
		assert.Equal(t, want, got, pattern)
	}
}

func TestSparkBoundsTakePrecedenceInTurn(t *testing.T) {
	options := sparkOptions{
		"startingTimestamp": "1", "startingOffsetsByTimestamp": `{"a":{"0":2}}`, "startingOffsets": `{"a":{"0":3}}`,
		"endingTimestamp": "4", "endingOffsetsByTimestamp": `{"a":{"0":5}}`, "endingOffsets": `{"a":{"0":6}}`,
	}
	byTime := func(option string) offsetrange.Bound {
		bound, err := offsetrange.ParseTimestamps(options[option])
		require.NoError(t, err)
		return bound
	}
	got := fromSpark(t, batch.SparkBatch, options)
	assert.Equal(t, at(1).MustMatch(), got.Query.From)
	assert.Equal(t, at(4), got.Query.Until)
	assert.Equal(t, []string{"endingOffsets", "endingOffsetsByTimestamp", "startingOffsets", "startingOffsetsByTimestamp"}, got.Ignored)

	options["startingTimestamp"], options["endingTimestamp"] = "none", "none"
	got = fromSpark(t, batch.SparkBatch, options)
	assert.Equal(t, byTime("startingOffsetsByTimestamp").MustMatch(), got.Query.From)
	assert.Equal(t, byTime("endingOffsetsByTimestamp"), got.Query.Until)
}

func TestSparkTimestampThatMatchesNothing(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(2)
	broker.Produce(topic, 0, stamped(1000)...)
	written := broker.Produce(topic, 1, stamped(1000, 2000, 3000)...)
	source := openSource(t, broker.Config())
	options := sparkOptions{"subscribe": topic, "startingTimestamp": "2000", "endingTimestamp": "9000"}

	_, err := source.Plan(t.Context(), fromSpark(t, batch.SparkBatch, options).Query)
	assert.ErrorContains(t, err, topic+"-0 has no record stamped")
	options["startingOffsetsByTimestampStrategy"] = "latest"
	requireRead(t, source, fromSpark(t, batch.SparkBatch, options).Query, testrows.Set{tp(topic, 1): written[1:]})
}

func TestSparkQueryRunAgainSeesTheNewEnds(t *testing.T) {
	broker := testbroker.New(t)
	topic, written := fill(broker, 10)
	source, query := openSource(t, broker.Config()), fromSpark(t, batch.SparkBatch, sparkOptions{"subscribe": topic, "minPartitions": "3"}).Query
	requireRead(t, source, query, written)

	broker.DeleteRecords(topic, 0, 4)
	written[tp(topic, 0)] = append(written[tp(topic, 0)][4:], broker.Fill(topic, 0, 5, 5)...)
	assert.Len(t, requireRead(t, source, query, written).Plan().Ranges, 3)
}

func TestSparkTriggerDelays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1500": 1500 * time.Millisecond, "2000us": 2 * time.Millisecond, "3ms": 3 * time.Millisecond, "4S": 4 * time.Second,
		"5m": 5 * time.Minute, "6h": 6 * time.Hour, "7d": 7 * 24 * time.Hour, "0": time.Nanosecond,
	} {
		assert.Equal(t, want, fromSpark(t, batch.SparkStream, sparkOptions{"maxTriggerDelay": text}).Stream.MaxDelay, text)
	}
	const most, decade = "9223372036854775807", 10 * 365 * 24 * time.Hour
	endless := fromSpark(t, batch.SparkStream, sparkOptions{"maxTriggerDelay": most + "d", "fetchOffset.retryIntervalMs": most})
	assert.Greater(t, endless.Stream.MaxDelay, decade)
	assert.Greater(t, endless.Cluster.RetryTimeout, decade)
}

func TestSparkOptionsWithoutEffectAreListed(t *testing.T) {
	options := sparkOptions{
		"maxOffsetsPerTrigger": "5", "endingTimestamp": "1", "groupIdPrefix": "p", "kafka.group.id": "g", "kafka.max.poll.records": "1",
	}
	bounded, stream := fromSpark(t, batch.SparkBatch, options), fromSpark(t, batch.SparkStream, options)
	assert.Equal(t, []string{"groupIdPrefix", "kafka.group.id", "kafka.max.poll.records", "maxOffsetsPerTrigger"}, bounded.Ignored)
	assert.Zero(t, bounded.Stream)
	assert.Equal(t, []string{"endingTimestamp", "groupIdPrefix", "kafka.group.id", "kafka.max.poll.records"}, stream.Ignored)
	assert.True(t, stream.Query.Until.IsZero())
}

func TestSparkOptionsThatAreRefused(t *testing.T) {
	refused := func(cause string, options sparkOptions, modes ...batch.SparkMode) {
		for _, mode := range modes {
			_, err := batch.FromSpark(sparkJob(options), mode)
			assert.ErrorIs(t, err, offsetrange.ErrInvalid, options)
			assert.ErrorContains(t, err, cause)
		}
	}
	for cause, options := range map[string]sparkOptions{
		"kafka.bootstrap.servers is required": {"kafka.bootstrap.servers": "none"},
		"subscribePattern is required":        {"subscribe": "none"},
		"only one of":                         {"assign": `{"a":[0]}`},
		"may be given":                        {"subscribePattern": "a"},
		"subscribe: no topic":                 {"subscribe": " , "},
		"assign: no topic":                    {"subscribe": "none", "assign": `{"a":[]}`},
		`is not like {"topic":[0,1]}`:         {"subscribe": "none", "assign": `{"a":[null]}`},
		"subscribePattern: no topic":          {"subscribe": "none", "subscribePattern": " "},
		"unexpected )":                        {"subscribe": "none", "subscribePattern": "a)|(b"},
		"nested character classes":            {"subscribe": "none", "subscribePattern": "[a-z&&[^b]]"},
		"are the same option":                 {"SUBSCRIBE": "b"},
		`unknown setting "startingOffset"`:    {"startingOffset": "earliest"},
		`unknown setting "kafka.isolation"`:   {"kafka.isolation": "read_committed"},
		`start with "kafka."`:                 {"isolation.level": "read_committed"},
		"above maxOffsetsPerTrigger":          {"minOffsetsPerTrigger": "2", "maxOffsetsPerTrigger": "1"},
	} {
		refused(cause, options, batch.SparkBatch, batch.SparkStream)
	}
	for key, value := range (sparkOptions{
		"startingOffsets": "42", "startingTimestamp": "-1", "startingOffsetsByTimestamp": "latest", "startingOffsetsByTimestampStrategy": "earliest",
		"failOnDataLoss": "1", "includeHeaders": "", "kafkaConsumer.pollTimeoutMs": "0", "fetchOffset.numRetries": "0",
		"fetchOffset.retryIntervalMs": "-1", "minPartitions": "2147483648", "maxRecordsPerPartition": "0", "maxOffsetsPerTrigger": "0",
		"minOffsetsPerTrigger": "1e3", "maxTriggerDelay": "1.5s", "kafka.isolation.level": "all",
		"kafka.auto.offset.reset": "latest", "kafka.ENABLE.auto.commit": "false", "kafka.key.deserializer": "x",
		"kafka.value.deserializer": "x", "kafka.interceptor.classes": "x",
	}) {
		refused(key, sparkOptions{key: value}, batch.SparkBatch, batch.SparkStream)
	}
	for _, latest := range []string{"LATEST", `{"a":{"0":0,"1":-1}}`, `{"a":"latest"}`} {
		refused("cannot start at latest", sparkOptions{"startingOffsets": latest}, batch.SparkBatch)
		assert.True(t, planning.Has(fromSpark(t, batch.SparkStream, sparkOptions{"startingOffsets": latest}).Query.From, offsetrange.Latest))
	}
	for _, earliest := range []string{"earliest", `{"a":{"0":-2}}`} {
		refused("cannot end at earliest", sparkOptions{"endingOffsets": earliest}, batch.SparkBatch)
	}
	refused("a stream has no end", sparkOptions{"endingOffsets": "latest"}, batch.SparkStream)
	refused("a stream has no end", sparkOptions{"endingOffsetsByTimestamp": `{"a":{"0":1}}`}, batch.SparkStream)
}
