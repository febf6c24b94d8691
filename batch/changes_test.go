package batch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// A capturedTable is a database's, which writes events as Debezium does.
type capturedTable struct {
	rows    map[int][2]string
	lsn     int
	records map[int32][]testbroker.Record
}

const capturedPartitions = 3

func (c *capturedTable) emit(op string, id int, values [2]string) {
	row := fmt.Sprintf(`{"id":%d,"a":%q,"b":[%q]}`, id, values[0], values[1])
	record := testbroker.Record{Value: fmt.Appendf(nil, `{"op":%q,"before":%s,"after":%[2]s,"source":{"lsn":%d}}`, op, row, c.lsn)}
	if op != "t" {
		record.Key = fmt.Append(nil, id)
	}
	partition := int32(id % capturedPartitions)
	c.records[partition] = append(c.records[partition], record)
	if op == "d" && c.lsn%2 == 0 { // Tombstones can be turned off.
		c.records[partition] = append(c.records[partition], testbroker.Record{Key: record.Key})
	}
}

func (c *capturedTable) change(random *rand.Rand, ids, size int) {
	c.lsn++
	id, other := random.IntN(ids), random.IntN(ids)
	values, exists := c.rows[id]
	_, otherExists := c.rows[other]
	sent := [2]string{converter.DefaultPlaceholder, converter.DefaultPlaceholder}
	for i := range values {
		if !exists || random.IntN(4) == 0 {
			values[i] = fmt.Sprint(c.lsn, strings.Repeat("x", size))
			sent[i] = values[i]
		}
	}
	switch choice := random.IntN(8); {
	case !exists:
		c.emit("c", id, sent)
	case choice == 0:
		c.emit("d", id, [2]string{})
		delete(c.rows, id)
		return
	case choice < 3 && !otherExists:
		c.emit("d", id, [2]string{})
		delete(c.rows, id)
		id = other
		c.emit("c", id, sent)
	default:
		c.emit("u", id, sent)
	}
	c.rows[id] = values
}

func TestTheLatestChangeEventsAreTheTablesRows(t *testing.T) {
	broker := testbroker.New(t)
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	for seed, size := range []int{0, 0, 0, 0, 100_000} { // The last needs a temporary file, and several batches.
		random := rand.New(rand.NewPCG(18, uint64(seed)))
		table := capturedTable{rows: map[int][2]string{}, records: map[int32][]testbroker.Record{}}
		for step := range 300 {
			table.change(random, 60, size)
			if seed%2 == 1 && step%100 == 30 {
				table.lsn++
				table.emit("t", step/100, [2]string{})
				clear(table.rows)
			}
		}
		topic := broker.Topic(capturedPartitions)
		for partition, records := range table.records {
			for part := range slices.Chunk(records, max(1, 200_000/(size+100))) {
				broker.Produce(topic, partition, part...)
			}
		}
		mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
		query := batch.Query{Topics: offsetrange.Topics(topic), LatestPerKey: true, MinPartitions: 5}
		query.Allocator = mem
		query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), CDC: converter.Debezium, Flatten: true}

		planned, err := source.Plan(t.Context(), query)
		require.NoError(t, err)
		require.NotEmpty(t, planned.Carried)
		stored, err := json.Marshal(planned)
		require.NoError(t, err)
		var plan batch.Plan
		require.NoError(t, json.Unmarshal(stored, &plan))
		rows, err := source.ReadPlan(t.Context(), plan, query.Options)
		require.NoError(t, err)
		got := map[int][2]string{}
		for rows.Next() {
			record := rows.Record()
			lists, _ := record.Column(2).(*array.List)
			for row, id := range record.Column(0).(*array.Int64).Int64Values() {
				element, _ := lists.ValueOffsets(row)
				got[int(id)] = [2]string{strings.Clone(record.Column(1).ValueStr(row)), strings.Clone(lists.ListValues().ValueStr(int(element)))}
			}
			unchanged := record.Column(rows.Schema().FieldIndices(converter.CDCUnchanged)[0])
			assert.Equal(t, unchanged.Len(), unchanged.NullN())
		}
		require.NoError(t, rows.Err())
		assert.True(t, maps.Equal(table.rows, got), "seed %d", seed)
		mem.AssertSize(t, 0)
	}
}
