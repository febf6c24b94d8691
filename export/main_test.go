package export_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience, tick = time.Minute, 5 * time.Millisecond

var midnight = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

// memory is a store whose calls a test can hold up or fail.
type memory struct {
	*objects
	// around decides whether and when a call takes effect, and what it returns.
	around func(call, name string, effect func() error) error
}

type objects struct {
	sync.Mutex
	byName map[string][]byte
}

func newMemory() memory { return memory{objects: &objects{byName: map[string][]byte{}}} }

// with gives another view of the same objects.
func (m memory) with(around func(call, name string, effect func() error) error) memory {
	return memory{m.objects, around}
}

func (m memory) snapshot() map[string][]byte {
	m.Lock()
	defer m.Unlock()
	return maps.Clone(m.byName)
}

func (m memory) do(call, name string, effect func() error) error {
	locked := func() error {
		m.Lock()
		defer m.Unlock()
		return effect()
	}
	if m.around == nil {
		return locked()
	}
	return m.around(call, name, locked)
}

func (m memory) Create(_ context.Context, name string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return m.do("create", name, func() error {
		if m.byName[name] != nil {
			return fs.ErrExist
		}
		m.byName[name] = data
		return nil
	})
}

func (m memory) Read(_ context.Context, name string) (data []byte, err error) {
	err = m.do("read", name, func() error {
		if data = m.byName[name]; data == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return data, err
}

func (m memory) Copy(_ context.Context, from, to string) error {
	return m.do("copy", to, func() error {
		if m.byName[from] == nil {
			return fs.ErrNotExist
		}
		m.byName[to] = m.byName[from]
		return nil
	})
}

func (m memory) Delete(_ context.Context, name string) error {
	return m.do("delete", name, func() error {
		delete(m.byName, name)
		return nil
	})
}

func (m memory) List(_ context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var names []string
		if err := m.do("list", prefix, func() error { names = slices.Collect(maps.Keys(m.byName)); return nil }); err != nil {
			yield("", err)
			return
		}
		for _, name := range names {
			if strings.HasPrefix(name, prefix) && !yield(name, nil) {
				return
			}
		}
	}
}

// gate holds up the calls that match, until it is opened.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

func (m memory) gated(t *testing.T, call, prefix string) (memory, *gate) {
	t.Helper()
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return m.with(func(c, name string, effect func() error) error {
		if c == call && strings.HasPrefix(name, prefix) {
			g.reach()
			<-g.opened
		}
		return effect()
	}), g
}

func await[T any](t *testing.T, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(patience):
		require.FailNow(t, "waited in vain")
	}
	return value
}

// job is a topic and a way to export it. Tests change copies of it.
type job struct {
	*testbroker.Broker
	t       *testing.T
	topic   string
	source  *batch.Source
	query   batch.Query
	options export.Options
}

func newJob(t *testing.T, partitions int32) job {
	t.Helper()
	return jobOn(t, testbroker.New(t), partitions)
}

func jobOn(t *testing.T, broker *testbroker.Broker, partitions int32) job {
	t.Helper()
	j := job{Broker: broker, t: t, topic: broker.Topic(partitions, "retention.ms=-1")}
	j.query = batch.Query{Topics: offsetrange.Topics(j.topic)}
	j.query.Allocator = testrows.Allocator(t)
	var err error
	j.source, err = batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(j.source.Close)
	return j
}

func (j job) bounded() job {
	j.query.Until = offsetrange.AtLatest()
	return j
}

func (j job) sized(bytes int64) job {
	j.options.FileSize = bytes
	return j
}

func (j job) inferring() job {
	j.query.Convert.Value = fromjson.Infer(fromjson.Options{})
	return j
}

func (j job) decoding(schema string, policy converter.Policy) job {
	decoder, err := fromjson.New(ddl.MustParse(schema), fromjson.Options{})
	require.NoError(j.t, err)
	j.query.Convert.Value, j.query.Convert.OnBadRecord = decoder, policy
	return j
}

func (j job) run(store export.Store) (export.Summary, error) {
	return export.Run(j.t.Context(), j.source, j.query, store, j.options)
}

func (j job) mustRun(store export.Store) export.Summary {
	j.t.Helper()
	summary, err := j.run(store)
	require.NoError(j.t, err)
	return summary
}

func (j job) failure(store export.Store) error {
	_, err := j.run(store)
	return err
}

// start runs in the background. The result ends a run that follows, and waits for any.
func (j job) start(store export.Store) (finish func() export.Summary) {
	ctx, cancel := context.WithCancel(j.t.Context())
	done := make(chan export.Summary, 1)
	go func() {
		defer cancel()
		summary, err := export.Run(ctx, j.source, j.query, store, j.options)
		assert.NoError(j.t, err)
		done <- summary
	}()
	finish = sync.OnceValue(func() export.Summary {
		if j.options.Follow {
			cancel()
		}
		return <-done
	})
	j.t.Cleanup(func() { finish() })
	return finish
}

// produce appends JSON records of about 100 bytes that hardly compress. Every
// badEvery-th is cut short, unless that is 0.
func (j job) produce(partition int32, count, badEvery int, stamp func(i int) time.Time) {
	random := rand.New(rand.NewPCG(uint64(partition), uint64(j.End(j.topic, partition))))
	records := make([]testbroker.Record, count)
	for i := range records {
		value := fmt.Appendf(nil, `{"n":%d,"text":"%x%x%x%x%x"}`, i, random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
		if badEvery > 0 && i%badEvery == badEvery-1 {
			value = value[:20]
		}
		records[i] = testbroker.Record{Timestamp: stamp(i).UnixMilli(), Value: value}
	}
	for chunk := range slices.Chunk(records, 500) {
		j.Produce(j.topic, partition, chunk...)
	}
}

func (j job) fill(counts ...int) {
	for partition, count := range counts {
		j.produce(int32(partition), count, 0, every(time.Millisecond))
	}
}

func (j job) stamp(partition int32, stamps ...time.Time) {
	j.produce(partition, len(stamps), 0, func(i int) time.Time { return stamps[i] })
}

func every(step time.Duration) func(int) time.Time {
	return func(i int) time.Time { return midnight.Add(time.Duration(i) * step) }
}

// requireOnce demands each partition's first records once, as rows or as dead letters, and no leftovers.
func requireOnce(t *testing.T, store export.Store, counts ...int) {
	t.Helper()
	require.Equal(t, testexport.FirstOffsets(counts...), testexport.Places(slices.Concat(testexport.Rows(t, store), testexport.DeadLetters(t, store))))
	require.Empty(t, testexport.Names(t, store, "_karrow/staging/"))
}

func awaitRows(t *testing.T, store export.Store, count int) {
	t.Helper()
	for deadline := time.Now().Add(patience); len(testexport.Rows(t, store)) < count; time.Sleep(tick) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %d rows", count)
	}
}

// rowsByFolder lists the sizes of each folder's files, in rows.
func rowsByFolder(t *testing.T, store export.Store) map[string][]int {
	t.Helper()
	folders := map[string][]int{}
	for _, name := range testexport.Files(t, store) {
		folders[path.Dir(name)] = append(folders[path.Dir(name)], len(testexport.FileRows(t, store, name)))
	}
	return folders
}

// noticing collects what later runs of the job tell. They must not overlap.
func (j *job) noticing() *[]string {
	notices := new([]string)
	j.options.OnNotice = func(text string) { *notices = append(*notices, text) }
	return notices
}

func inspect(t *testing.T, store export.Store) export.Status {
	t.Helper()
	status, err := export.Inspect(t.Context(), store)
	require.NoError(t, err)
	return status
}
