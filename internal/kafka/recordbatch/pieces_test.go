package recordbatch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

const headerBytes, attributesEnd, countAt = 61, 23, 57

func values(raw []byte, limit int, from, until int64) (got [][]byte, err error) {
	var batch recordbatch.Batch
	if err := recordbatch.NewOpener(limit).Open(raw, &batch); err != nil {
		return nil, err
	}
	batch.From, batch.Until = from, until
	for record := new(recordbatch.Record); batch.Next(record); {
		got = append(got, bytes.Clone(record.Value))
	}
	return got, batch.Err()
}

func sized(sizes ...int) (records []testbatch.Record) {
	for i, size := range sizes {
		records = append(records, testbatch.Record{Offset: int64(i), Value: bytes.Repeat([]byte{byte(i)}, size)})
	}
	return records
}

func TestPiecesGiveTheRecordsOfAnUncompressedBatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := slices.Concat([]int{2 << 20, 256 << 10, 256<<10 - 12, 1 << 20}, slices.Repeat([]int{0, 1, 100, 30_000}, 10))
	for _, codec := range testbatch.Codecs()[1:] {
		random.Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
		plain, packed := testbatch.Batch{Records: sized(sizes...)}.Encode(), testbatch.Batch{Records: sized(sizes...), Codec: codec}.Encode()
		for _, bounds := range [][2]int64{{0, 100}, {random.Int64N(20), 20 + random.Int64N(20)}, {43, 44}} {
			want, err := values(plain, 8<<20, bounds[0], bounds[1])
			require.NoError(t, err)
			got, err := values(packed, 8<<20, bounds[0], bounds[1])
			require.NoError(t, err, codec)
			require.True(t, slices.EqualFunc(want, got, bytes.Equal), "%v %v", codec, bounds)
		}
	}
}

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	for _, records := range [][]testbatch.Record{sized(3 << 20), sized(slices.Repeat([]int{30_000}, 100)...), sized(1000)} {
		size := len(testbatch.Batch{Records: records}.Encode()) - headerBytes
		for _, codec := range testbatch.Codecs()[1:] {
			raw := testbatch.Batch{Records: records, Codec: codec}.Encode()
			_, err := values(raw, size-1, 0, 100)
			require.ErrorIs(t, err, recordbatch.ErrTooLarge, codec)
			got, err := values(raw, size, 0, 100)
			require.NoError(t, err, codec)
			require.Len(t, got, len(records))
		}
	}
}

func TestARefusalDoesNotDecompressTheRecord(t *testing.T) {
	const size = 24 << 20
	for _, codec := range testbatch.Codecs()[1:] {
		raw := testbatch.Batch{Records: sized(size), Codec: codec}.Encode()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := values(raw, size, 0, 1)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, recordbatch.ErrTooLarge, codec)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size), codec)
	}
}

func TestDamageInALargeBatchIsNoticed(t *testing.T) {
	records := sized(slices.Repeat([]int{100_000}, 20)...)
	recount := func(raw []byte, count uint32) []byte {
		raw = bytes.Clone(raw)
		binary.BigEndian.PutUint32(raw[countAt:], count)
		return raw
	}
	for _, codec := range testbatch.Codecs()[1:] {
		raw := testbatch.Batch{Records: records, Codec: codec, Until: 30}.Encode()
		for i, damaged := range [][]byte{recount(raw, 0), recount(raw, 19), recount(raw, 21), raw[:len(raw)-20]} {
			_, err := values(damaged, 8<<20, 0, 100)
			require.ErrorIs(t, err, recordbatch.ErrCorrupt, "%v, damage %d", codec, i)
		}
	}
}

func TestZstdMayReferFarBack(t *testing.T) {
	records := sized(20_000, 10<<20, 0)
	_, _ = rand.NewChaCha8([32]byte{}).Read(records[0].Value)
	records[2].Value = records[0].Value
	plain := testbatch.Batch{Records: records}.Encode()

	raw := bytes.NewBuffer(bytes.Clone(plain[:headerBytes]))
	raw.Bytes()[attributesEnd-1] = 4 // zstd
	encoder, err := zstd.NewWriter(raw, zstd.WithWindowSize(32<<20))
	require.NoError(t, err)
	_, err = encoder.Write(plain[headerBytes:])
	require.NoError(t, errors.Join(err, encoder.Close()))
	require.Less(t, raw.Len(), 30_000, "the last record refers to the first")

	got, err := values(raw.Bytes(), 32<<20, 2, 3)
	require.NoError(t, err)
	require.Equal(t, [][]byte{records[0].Value}, got)
}
