package batch_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestFieldsThatColumnsLeaveOutAreNotDecoded(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.Produce(topic, 0,
		testbatch.Record{Timestamp: -1, Value: []byte(`{"id":1,"Id":5,"price":2.5,"name":"x"}`)},
		testbatch.Record{Timestamp: -1, Value: []byte(`{"Id":6,"price":3,"name":"not UTF-8: ` + "\xff" + `"}`)},
	)
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	linesOf := func(rows *batch.Rows, err error) string {
		require.NoError(t, err)
		defer rows.Close()
		var lines strings.Builder
		for rows.Next() {
			require.NoError(t, array.RecordToJSON(rows.Record(), &lines))
		}
		require.NoError(t, rows.Err())
		return lines.String()
	}

	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), Flatten: true, Columns: []string{"price", "id_2"}}
	assert.Equal(t, `{"id_2":1,"price":2.5}`+"\n"+`{"id_2":null,"price":3}`+"\n", linesOf(source.Read(t.Context(), query)))

	query.Convert.Columns = []string{"prize"}
	_, err = source.Read(t.Context(), query)
	require.ErrorContains(t, err, "price, name")

	// A plan serves any columns.
	query.Convert.Columns, query.Convert.OnBadRecord = []string{"price"}, converter.Skip
	plan, err := source.Plan(t.Context(), query)
	require.NoError(t, err)
	query.Convert.Columns = []string{"name"}
	assert.JSONEq(t, `{"name":"x"}`, linesOf(source.ReadPlan(t.Context(), plan, query.Options)))
}
