package karrowio_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func init() {
	beam.RegisterType(reflect.TypeFor[watched]())
	beam.RegisterType(reflect.TypeFor[hooked]())
}

// watched is a cluster that notes which process opens it.
type watched struct {
	karrowio.Brokers
	Sink sink
}

func (w watched) Open(ctx context.Context) (*batch.Source, error) {
	if err := w.Sink.save("opened", fmt.Sprint(os.Getpid())); err != nil {
		return nil, err
	}
	return w.Brokers.Open(ctx)
}

// hooked calls the test for each batch. The worker must be in this process.
type hooked struct{ Test string }

var hooks sync.Map

func hook(t *testing.T, call func(context.Context) error) *hooked {
	hooks.Store(t.Name(), call)
	return &hooked{Test: t.Name()}
}

func (fn *hooked) ProcessElement(ctx context.Context, record arrow.Record) (arrow.Record, error) {
	call, _ := hooks.Load(fn.Test)
	return record, call.(func(context.Context) error)(ctx)
}

func TestInitialSplitsShareOnePool(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(4), PieceOffsets: 40, Skips: sink(t.TempDir())}
	for partition := range int32(3) {
		fill(broker, query.Topic, partition, 200)
	}
	cluster := watched{karrowio.Brokers{Addresses: broker.Addrs()}, sink(t.TempDir())}
	p, out := pipeline(t, cluster, query)

	counters, err := prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
	assert.Len(t, query.Skips.lines(t, "skips"), 12)
	assert.Positive(t, counters["rows"])
	assert.Positive(t, counters["skipped"])
	assert.Empty(t, out.lines(t, "gaps"))
	assert.Len(t, cluster.Sink.lines(t, "opened"), 1)
}

func TestBatchesSurviveAShuffle(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1)}
	fill(broker, query.Topic, 0, 100)
	p, s := beam.NewPipelineWithRoot()
	out := sink(t.TempDir())
	batches, _ := karrowio.Read(s, karrowio.Brokers{Addresses: broker.Addrs()}, query)
	beam.ParDo0(s, &saveRows{Sink: out}, beam.Reshuffle(s, batches))

	_, err := prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
}

func TestDynamicSplitsNeitherLoseNorRepeat(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1), Columns: []string{"value"}, Skips: sink(t.TempDir())}
	fill(broker, query.Topic, 0, 1000)

	// Prism splits a bundle that makes no progress. The one range's first batch is
	// held until another bundle brings one, which takes a split; so is that one.
	var batches atomic.Int64
	splitTwice := make(chan struct{})
	p, out := pipeline(t, karrowio.Brokers{Addresses: broker.Addrs()}, query, hook(t, func(context.Context) error {
		if batches.Add(1) == 3 {
			close(splitTwice)
		}
		select {
		case <-splitTwice:
			return nil
		case <-t.Context().Done():
			return errors.New("never split")
		}
	}))

	_, err := prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
	assert.Len(t, query.Skips.lines(t, "skips"), 20)
}

// Prism never retries a bundle, so the job is run again in the same process.
func TestFailedBundleFailsTheJobAndSpoilsNothing(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1)}
	fill(broker, query.Topic, 0, 300)
	cluster := karrowio.Brokers{Addresses: broker.Addrs()}
	var batches atomic.Int64
	failOnce := hook(t, func(context.Context) error {
		if batches.Add(1) == 5 {
			return errors.New("the disk is full")
		}
		return nil
	})

	p, _ := pipeline(t, cluster, query, failOnce)
	_, err := prismtest.Run(t, p)
	require.ErrorContains(t, err, "the disk is full")

	p, out := pipeline(t, cluster, query, failOnce)
	_, err = prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
}

func TestFailOnDataLoss(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1), From: map[int32]int64{0: 5}}
	fill(broker, query.Topic, 0, 100)
	broker.DeleteRecords(query.Topic, 0, 20)
	cluster := karrowio.Brokers{Addresses: broker.Addrs()}
	gap := offsetrange.Gap{TopicPartition: offsetrange.TopicPartition{Topic: query.Topic}, From: 5, Until: 20, Cause: offsetrange.RecordsDeleted}

	p, _ := pipeline(t, cluster, query)
	_, err := prismtest.Run(t, p)
	require.ErrorContains(t, err, gap.String())

	query.AllowDataLoss = true
	p, out := pipeline(t, cluster, query)
	counters, err := prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
	assert.Equal(t, []string{gap.String()}, out.lines(t, "gaps"))
	assert.Equal(t, int64(1), counters["gaps"])
}

func TestWorkersInSeparateProcesses(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(2), PieceOffsets: 70}
	fill(broker, query.Topic, 0, 200)
	fill(broker, query.Topic, 1, 100)
	cluster := watched{karrowio.Brokers{Addresses: broker.Addrs()}, sink(t.TempDir())}
	p, out := pipeline(t, cluster, query)

	err := prismtest.RunInProcesses(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, plainRead(t, broker, query), out.lines(t, "rows"))
	processes := cluster.Sink.lines(t, "opened")
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(processes))), 4, "for the plan, the survey, the types and the reading")
	assert.NotContains(t, processes, fmt.Sprint(os.Getpid()))
}

func TestCredentialsAreReadByTheWorker(t *testing.T) {
	const password = "correct-horse"
	broker := testbroker.Fake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", password))
	broker.Authenticate(kgo.SASL(plain.Auth{User: "alice", Pass: password}.AsMechanism()))
	query := events{Topic: broker.Topic(1), Columns: []string{"value"}}
	broker.ProduceValues(query.Topic, 0, `{"id": 1}`)
	file := filepath.Join(t.TempDir(), "client.properties")
	p, out := pipeline(t, karrowio.Brokers{Addresses: broker.Addrs(), PropertiesFile: file}, query)

	_, err := prismtest.Run(t, p)
	require.ErrorContains(t, err, file)

	settings := "security.protocol=SASL_PLAINTEXT\r\nsasl.mechanism=PLAIN\r\nsasl.username=alice\r\nsasl.password=" + password + "\r\n"
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
	_, err = prismtest.Run(t, p)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"headers":null,"value":{"id":1}}`}, out.lines(t, "rows"))
}

type (
	unregistered struct{ events }
	withBound    struct {
		events
		Until offsetrange.Bound
	}
	withHidden struct {
		events
		topic string
	}
)

func init() {
	runtime.RegisterType(reflect.TypeFor[withBound]())
	runtime.RegisterType(reflect.TypeFor[withHidden]())
}

func TestQueryThatCannotTravelIsRefused(t *testing.T) {
	for want, query := range map[string]karrowio.Query{
		"must not be nil":        nil,
		"call beam.RegisterType": unregistered{},
		"withBound.Until":        withBound{},
		"withHidden.topic":       &withHidden{topic: "orders"},
	} {
		func() {
			defer func() { assert.Contains(t, fmt.Sprint(recover()), want) }()
			karrowio.Read(beam.NewPipeline().Root(), karrowio.Brokers{}, query)
		}()
	}
}
