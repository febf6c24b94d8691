package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/cli/destination"
	"github.com/karrow-go/karrow/internal/cli/format"
)

func TestOnlySelfDescribingFormatsFollowAWiderSchema(t *testing.T) {
	id := arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}
	note := arrow.Field{Name: "note", Type: arrow.BinaryTypes.String, Nullable: true}
	for name, goesOn := range map[format.Name]bool{format.JSONL: true, format.Table: true, format.CSV: false, format.Arrow: false} {
		var written bytes.Buffer
		sink := streamOutput{out: &output{Destination: destination.Stdout(&written), format: name}}
		write := func(rows string, fields ...arrow.Field) error {
			rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
			require.NoError(t, err)
			defer rec.Release()
			writer, err := sink.writerFor(rec.Schema())
			if err != nil {
				return err
			}
			require.NoError(t, writer.Write(rec))
			return writer.Flush()
		}

		require.NoError(t, write(`[{"id":1}]`, id))
		require.NoError(t, write(`[{"id":2}]`, id))
		if err := write(`[{"id":3,"note":"wider"}]`, id, note); goesOn {
			require.NoError(t, err)
			assert.Contains(t, written.String(), "note")
		} else {
			assert.ErrorContains(t, err, "has new fields, and "+string(name))
		}
		assert.Equal(t, goesOn, strings.Contains(written.String(), "wider"), name)
	}
}
