package recordbatch_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

// variedBatch has null and empty fields, holes, and varints of every length.
func variedBatch(random *rand.Rand) []byte {
	field := func() []byte {
		sizes := []int{-1, 0, 1, 16, 17, 63, 64, 100, 100, 100, 8200}
		size := sizes[random.IntN(len(sizes))]
		if size < 0 {
			return nil
		}
		data := make([]byte, size)
		for i := range min(size, 32) {
			data[i] = byte(random.Uint32())
		}
		return data
	}
	batch := testbatch.Batch{Records: make([]testbatch.Record, 1+random.IntN(150))}
	if random.IntN(4) == 0 {
		batch.AppendTime = testbatch.BaseTimestamp
	}
	offset := int64(0)
	for i := range batch.Records {
		spread := int64(1) << random.IntN(26)
		batch.Records[i] = testbatch.Record{
			Offset: offset, Timestamp: testbatch.BaseTimestamp + random.Int64N(spread) - spread/2,
			Key: field(), Value: field(),
		}
		if random.IntN(8) == 0 {
			batch.Records[i].Headers = []testbatch.Header{{Key: "h", Value: field()}}
		}
		offset += 1 + random.Int64N(2)
	}
	return batch.Encode()
}

// requireScanMatchesNext holds the fast path to the plain one: same records, same error, same position.
func requireScanMatchesNext(t *testing.T, data []byte, from, until int64, maxRecords, maxBytes int) {
	t.Helper()
	raw, _, _ := recordbatch.Cut(data)
	var plain recordbatch.Batch
	if raw == nil || recordbatch.NewOpener(1<<20).Open(raw, &plain) != nil {
		return
	}
	plain.From, plain.Until = from, until
	fast := plain

	var chunk recordbatch.Chunk
	var want recordbatch.Record
	for fast.Scan(&chunk, maxRecords, maxBytes) {
		require.LessOrEqual(t, chunk.Len, maxRecords)
		for i := range chunk.Len {
			if i > 0 {
				require.Less(t, len(chunk.Data)-len(plain.Data), maxBytes, "the chunk went on past its byte limit")
			}
			require.True(t, plain.Next(&want))
			require.Equal(t, want, recordbatch.Record{
				Offset: chunk.Offsets[i], Timestamp: chunk.Timestamps[i],
				Key: chunk.Keys[i].In(chunk.Data), Value: chunk.Values[i].In(chunk.Data), Headers: chunk.Headers[i].In(chunk.Data),
			})
		}
	}
	require.False(t, plain.Next(&want))
	require.Equal(t, plain.Err(), fast.Err())
	require.Equal(t, plain.Position(), fast.Position())
}

func TestScanMatchesNext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		data := variedBatch(random)
		requireScanMatchesNext(t, data, 0, math.MaxInt64, math.MaxInt, math.MaxInt)
		requireScanMatchesNext(t, data, random.Int64N(50), random.Int64N(250), 1+random.IntN(80), 1+random.IntN(20_000))
		for range 5 {
			data[random.IntN(min(len(data), 600))] = byte(random.Uint32())
			requireScanMatchesNext(t, data, 0, math.MaxInt64, math.MaxInt, math.MaxInt)
		}
	}
}

func FuzzScanMatchesNext(f *testing.F) {
	f.Add(testbatch.Batch{Records: testbatch.Numbered(0, 12)}.Encode(), uint8(2), uint8(10), uint8(200))
	f.Fuzz(func(t *testing.T, data []byte, from, until, maxBytes uint8) {
		requireScanMatchesNext(t, data, int64(from), int64(until), recordbatch.ChunkRecords, 1+int(maxBytes))
	})
}
