package batch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestARowDoesNotTakeFieldsForKafkasColumns(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, `{"offset":77,"topic":"theirs","key":"k","value":"v","tombstone":true}`)
	query := whole(topic)
	query.Convert = converter.Options{
		Value: fromjson.Infer(fromjson.Options{}), Flatten: true, Columns: []string{"offset", "topic", "key", "value", "tombstone"},
	}
	rows := start(t, openSource(t, b.Config()), query)
	require.True(t, rows.Next())
	for row := range converter.Rows(rows.Record()) {
		assert.Zero(t, row.Offset())
		assert.Empty(t, row.Topic())
		assert.Nil(t, row.Key())
		assert.Nil(t, row.Value())
		assert.False(t, row.Tombstone())
	}
}

func TestARowTellsATombstone(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Produce(topic, 0, testbroker.Record{Value: []byte(`{"a":1}`)}, testbroker.Record{}, testbroker.Record{Value: []byte(`{`)})
	source, inferred := openSource(t, b.Config()), fromjson.Infer(fromjson.Options{})
	for name, options := range map[string]converter.Options{
		"raw":          {},
		"decoded":      {Value: inferred, OnBadRecord: converter.Keep},
		"confidential": {Value: inferred, OnBadRecord: converter.Keep, Confidential: true},
		"flattened":    {Value: inferred, OnBadRecord: converter.Keep, Flatten: true},
	} {
		query := whole(topic)
		query.Convert = options
		var tombstones []bool
		for rows := start(t, source, query); rows.Next(); {
			for row := range converter.Rows(rows.Record()) {
				tombstones = append(tombstones, row.Tombstone())
			}
		}
		assert.Equal(t, []bool{false, true, false}, tombstones, name)
	}
}
