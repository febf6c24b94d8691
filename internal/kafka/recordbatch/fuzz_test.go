package recordbatch_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

// FuzzBatches skips the CRC check, which would stop nearly every mutation
// before it reached the parser.
func FuzzBatches(f *testing.F) {
	records := testbatch.Numbered(0, 3)
	records[1].Key, records[1].Headers = nil, []testbatch.Header{{Key: "k", Value: []byte("v")}, {}}
	for _, codec := range testbatch.Codecs() {
		f.Add(testbatch.Batch{Records: records, Codec: codec}.Encode())
	}
	f.Add(append(testbatch.Batch{Records: records, Producer: 1}.Encode(),
		testbatch.Batch{From: 3, Until: 4, Producer: 1, Marker: testbatch.Abort}.Encode()...))

	opener := recordbatch.NewOpener(1 << 20)
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := recordbatch.Summarize(data)
		filter := recordbatch.NewFilter([]recordbatch.AbortedTransaction{{ProducerID: 1}})
		last := int64(-1)
		for rest := data[:whole.Bytes]; len(rest) > 0; {
			raw, after, err := recordbatch.Cut(rest)
			require.NoError(t, err)
			rest = after
			filter.Admits(raw)
			var batch recordbatch.Batch
			if err := opener.Open(raw, &batch); err != nil {
				require.True(t, errors.Is(err, recordbatch.ErrCorrupt) || errors.Is(err, recordbatch.ErrTooLarge))
				continue
			}
			count := 0
			for chunk := new(recordbatch.Chunk); batch.Scan(chunk, 2, 1<<20); count += chunk.Len {
				for i, offset := range chunk.Offsets[:chunk.Len] {
					require.Greater(t, offset, last)
					require.Less(t, offset, raw.EndOffset())
					last = offset
					require.LessOrEqual(t, len(chunk.Keys[i].In(chunk.Data))+len(chunk.Values[i].In(chunk.Data)), len(chunk.Data))
					_ = recordbatch.Headers(chunk.Headers[i].In(chunk.Data)).Each(offset, func(_, _ []byte) {})
				}
			}
			if batch.Err() == nil && !batch.InPieces() {
				require.EqualValues(t, raw.Count(), count)
			}
		}
	})
}
