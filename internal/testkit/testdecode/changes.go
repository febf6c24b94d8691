package testdecode

import (
	"encoding/json"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
)

// RequireUnwrapped checks that flat gives the row that is in the last record's envelope, as whole reads it.
func RequireUnwrapped(t *testing.T, whole, flat converter.Decoder, records ...[]byte) {
	t.Helper()
	envelope, got := lastRow(t, whole, records), lastRow(t, flat, records)
	row, _ := envelope[map[any]string{"r": "after", "c": "after", "u": "after", "d": "before"}[envelope["op"]]].(map[string]any)
	for name, want := range row {
		require.NotNil(t, got)
		if got[name] == nil && want != nil {
			require.Contains(t, got[converter.CDCUnchanged], name)
		} else {
			require.Equal(t, want, got[name])
		}
		require.Equal(t, envelope["source"], got[converter.CDCSource])
	}
}

func lastRow(t *testing.T, decoder converter.Decoder, records [][]byte) (row map[string]any) {
	t.Helper()
	column, _ := Column(t, decoder, records...)
	last := len(records) - 1
	if column.IsNull(last) {
		return nil
	}
	text, err := json.Marshal(column.(*array.Struct).GetOneForMarshal(last))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &row))
	return row
}
