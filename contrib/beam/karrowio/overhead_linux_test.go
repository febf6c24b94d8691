package karrowio_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func init() {
	beam.RegisterType(reflect.TypeFor[measured]())
	beam.RegisterFunction(countRows)
	beam.RegisterFunction(makeBytes)
	beam.RegisterFunction(countBytes)
}

type measured struct {
	Topic  string
	Decode bool
}

func (m measured) Query(context.Context) (query batch.Query, err error) {
	query.Topics = offsetrange.Topics(m.Topic)
	if m.Decode {
		query.Convert.Value, err = fromjson.New(ddl.MustParse("id BIGINT, country STRING, amount DOUBLE, tags ARRAY<STRING>, note STRING"), fromjson.Options{})
	}
	return query, err
}

func countRows(record arrow.Record) int { return int(record.NumRows()) }

// The control shuffles about as many bytes as the raw batches have, without Kafka or Arrow.
const controlElements, controlBytes, controlRows = 200, 1200 << 10, 5000

func makeBytes(_ []byte, emit func([]byte)) {
	element := make([]byte, controlBytes)
	for range controlElements {
		emit(element)
	}
}

func countBytes([]byte) int { return controlRows }

// sumOnPrism adds counts up in a stage of its own. Prism spins on a core for each bundle of a stage
// that has no output, which starves its own sending: such a stage must not be the one that gets the bytes.
func sumOnPrism(b *testing.B, p *beam.Pipeline, counts beam.PCollection) int64 {
	out := sink(b.TempDir())
	beam.ParDo0(p.Root(), &saveCount{out}, stats.Sum(p.Root(), counts))
	_, err := prismtest.Run(b, p)
	require.NoError(b, err)
	sum, err := strconv.ParseInt(strings.Join(out.lines(b, "counts"), ""), 10, 64)
	require.NoError(b, err)
	return sum
}

func shuffleBytes(b *testing.B, _ measured) int64 {
	p, s := beam.NewPipelineWithRoot()
	return sumOnPrism(b, p, beam.ParDo(s, countBytes, beam.Reshuffle(s, beam.ParDo(s, makeBytes, beam.Impulse(s)))))
}

// BenchmarkOverhead compares CPU time with a plain read's. The reading process
// and Prism are counted apart, and the broker not at all.
func BenchmarkOverhead(b *testing.B) {
	const partitions, rounds, perBatch = 4, 125, 2000
	const total = partitions * rounds * perBatch
	broker := testbroker.Real(b)
	topic := broker.Topic(partitions)
	values := make([]string, perBatch)
	for round := range partitions * rounds {
		for i := range values {
			id := round*perBatch + i
			values[i] = fmt.Sprintf(`{"id": %d, "country": "C%d", "amount": %d.5, "tags": ["new", "web"], "note": "%0120d"}`, id, id%50, id%997, id)
		}
		broker.ProduceValues(topic, int32(round%partitions), values...)
	}

	plain := func(b *testing.B, m measured) (count int64) {
		source, err := batch.Open(broker.Config())
		require.NoError(b, err)
		defer source.Close()
		query, err := m.Query(b.Context())
		require.NoError(b, err)
		rows, err := source.Read(b.Context(), query)
		require.NoError(b, err)
		for rows.Next() {
			count += rows.Record().NumRows()
		}
		require.NoError(b, rows.Err())
		return count
	}
	onPrism := func(shuffle bool) func(*testing.B, measured) int64 {
		return func(b *testing.B, m measured) int64 {
			p, s := beam.NewPipelineWithRoot()
			batches, _ := karrowio.Read(s, karrowio.Brokers{Addresses: broker.Addrs()}, m)
			if shuffle {
				batches = beam.Reshuffle(s, batches)
			}
			return sumOnPrism(b, p, beam.ParDo(s, countRows, batches))
		}
	}

	prism := prismtest.PID(b)
	for _, way := range []struct {
		name string
		read func(*testing.B, measured) int64
	}{{"plain", plain}, {"beam", onPrism(false)}, {"shuffled", onPrism(true)}, {"control", shuffleBytes}} {
		for _, m := range []measured{{topic, false}, {topic, true}} {
			if m.Decode && way.name == "control" {
				continue
			}
			b.Run(fmt.Sprintf("%s/json=%t", way.name, m.Decode), func(b *testing.B) {
				runtime.GC()
				own, runner := ownCPU(b), processCPU(b, prism)
				for b.Loop() {
					require.EqualValues(b, total, way.read(b, m))
				}
				b.ReportMetric(float64(ownCPU(b)-own)/float64(b.N*total), "cpu-ns/row")
				b.ReportMetric(float64(processCPU(b, prism)-runner)/float64(b.N*total), "prism-cpu-ns/row")
			})
		}
	}
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func processCPU(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	var user, system int64 // in hundredths of a second
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	require.NoError(b, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}
