package iceberg_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/iceberg"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

type row = map[string]any

// job is a topic and its table. Tests change copies of it.
type job struct {
	*testbroker.Broker
	iceberg.Table
	t       *testing.T
	topic   string
	dir     string
	source  *batch.Source
	query   batch.Query
	options export.Options
	notices *[]string
}

func newJob(t *testing.T, partitions int32) job {
	t.Helper()
	j := job{Broker: testbroker.New(t), t: t, dir: filepath.Join(t.TempDir(), "lake"), notices: new([]string)}
	tables, err := iceberg.OpenCatalog(t.Context(), iceberg.Config{Warehouse: j.dir})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tables.Close()) })
	j.topic, j.Table = j.Topic(partitions, "retention.ms=-1"), iceberg.Table{Catalog: tables, Name: []string{"shop", "orders"}, IndexDir: t.TempDir()}
	j.query = batch.Query{Topics: offsetrange.Topics(j.topic)}
	j.query.Convert = converter.Options{Key: converter.String(), Value: fromjson.Infer(fromjson.Options{}), Flatten: true}
	var mu sync.Mutex
	j.options.OnNotice = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		*j.notices = append(*j.notices, text)
	}
	j.source, err = batch.Open(j.Config())
	require.NoError(t, err)
	t.Cleanup(j.source.Close)
	return j
}

func (j job) declaring(schema string) job {
	decoder, err := fromjson.New(ddl.MustParse(schema), fromjson.Options{})
	require.NoError(j.t, err)
	j.query.Convert.Value = decoder
	return j
}

func (j job) run() (export.Summary, error) {
	return export.Run(j.t.Context(), j.source, j.query, j.Store(), j.options)
}

func (j job) mustRun() export.Summary {
	j.t.Helper()
	summary, err := j.run()
	require.NoError(j.t, err)
	return summary
}

func (j job) failure() error {
	_, err := j.run()
	return err
}

func (j job) add(values ...string) { j.ProduceValues(j.topic, 0, values...) }

// set takes keys and values in turn. An empty value is a tombstone.
func (j job) set(partition int32, pairs ...string) {
	var records []testbroker.Record
	for pair := range slices.Chunk(pairs, 2) {
		record := testbroker.Record{Key: []byte(pair[0])}
		if pair[1] != "" {
			record.Value = []byte(pair[1])
		}
		records = append(records, record)
	}
	j.Produce(j.topic, partition, records...)
}

func (j job) load() *table.Table {
	j.t.Helper()
	loaded, err := j.Catalog.LoadTable(j.t.Context(), j.Name)
	require.NoError(j.t, err)
	return loaded
}

func (j job) rows() (rows []row) {
	j.t.Helper()
	_, batches, err := j.load().Scan().ToArrowRecords(j.t.Context())
	require.NoError(j.t, err)
	for record, err := range batches {
		require.NoError(j.t, err)
		text, err := json.Marshal(record)
		require.NoError(j.t, err)
		var more []row
		require.NoError(j.t, json.Unmarshal(text, &more))
		rows = append(rows, more...)
	}
	return rows
}

// spelt gives each row's values in some columns, in order.
func (j job) spelt(names ...string) (lines []string) {
	j.t.Helper()
	for _, r := range j.rows() {
		var values []string
		for _, name := range names {
			values = append(values, fmt.Sprint(r[name]))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	slices.Sort(lines)
	return lines
}

func (j job) requireOnce(count int) {
	j.t.Helper()
	places := j.spelt("kafka_partition", "kafka_offset")
	require.Len(j.t, places, count)
	require.Len(j.t, slices.Compact(places), count)
}

func (j job) maintain() iceberg.Maintenance {
	j.t.Helper()
	done, err := j.Maintain(j.t.Context(), iceberg.MaintainOptions{RejectedTo: j.options.RejectedTo})
	require.NoError(j.t, err)
	return done
}

func (j job) transact(change func(*table.Transaction) error) {
	j.t.Helper()
	tx := j.load().NewTransaction()
	require.NoError(j.t, change(tx))
	_, err := tx.Commit(j.t.Context())
	require.NoError(j.t, err)
}

func (j job) files(pattern string) []string {
	j.t.Helper()
	names, err := filepath.Glob(filepath.Join(strings.TrimPrefix(j.load().Location(), "file://"), pattern))
	require.NoError(j.t, err)
	return names
}

// meddling has a say in each commit.
type meddling struct {
	catalog.Catalog
	around func(commit func() error) error
}

func (m meddling) CommitTable(ctx context.Context, name table.Identifier, needs []table.Requirement, updates []table.Update) (meta table.Metadata, location string, _ error) {
	err := m.around(func() (err error) {
		meta, location, err = m.Catalog.CommitTable(ctx, name, needs, updates)
		return err
	})
	return meta, location, err
}

// atFirstCommit leaves all later ones alone.
func (j job) atFirstCommit(around func(commit func() error) error) job {
	var count atomic.Int64
	j.Catalog = meddling{j.Catalog, func(commit func() error) error {
		if count.Add(1) > 1 {
			return commit()
		}
		return around(commit)
	}}
	return j
}

// stalledWhile has something happen between the job's look at the table and its commit.
func (j job) stalledWhile(meanwhile func()) job {
	return j.atFirstCommit(func(commit func() error) error {
		meanwhile()
		return commit()
	})
}
