package batch_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
)

// drifting is JSON that now and then has a new field, a value of another type, or a fault before a new field.
func drifting(random *rand.Rand, count int) (values []string) {
	for i := range count {
		value := fmt.Sprintf(`{"id":%d,"pad":"%s"}`, i, strings.Repeat("x", random.IntN(2000)))
		switch field := random.IntN(20); random.IntN(2 * count) {
		case 0:
			value = fmt.Sprintf(`{"id":1,"f%d":%d}`, field, i)
		case 1:
			value = fmt.Sprintf(`{"id":0.5,"g%d":[{"x":true}]}`, field)
		case 2:
			value = "oops"
		}
		values = append(values, value)
	}
	return values
}

// A plan and its read fetch everything twice, and so serve as the reference.
func TestAStreamThatLearnsFetchesOnceAndGivesWhatAPlanWould(t *testing.T) {
	for name, test := range map[string]struct {
		memory  int64
		tempDir string
	}{
		"in memory":           {},
		"in a temporary file": {memory: 2 << 20, tempDir: t.TempDir()},
		"with no such place":  {memory: 2 << 20, tempDir: filepath.Join(t.TempDir(), "missing")},
	} {
		t.Run(name, func(t *testing.T) {
			b, random := testbroker.New(t), rand.New(rand.NewPCG(1, uint64(len(name))))
			topic := b.Topic(3)
			source, reference := openSized(t, b.Config(), consumerpool.Config{Memory: test.memory}), openSource(t, b.Config())
			query := whole(topic)
			query.Convert = converter.Options{Value: fromjson.Infer(quietJSON), OnBadRecord: converter.Keep, Headers: true}
			query.BatchBytes, query.MinPartitions, query.Allocator = 32<<10, 5, testrows.Allocator(t)
			stream, err := source.Stream(t.Context(), query, batch.StreamOptions{})
			require.NoError(t, err)
			defer stream.Close()
			if test.tempDir != "" {
				t.Setenv("TMPDIR", test.tempDir)
			}

			var produced, read int64
			for range 8 {
				for partition := range int32(3) {
					values := drifting(random, 1+random.IntN(400))
					for some := range slices.Chunk(values, 20) {
						b.ProduceValues(topic, partition, some...)
					}
					produced += int64(len(values))
				}
				for read < produced {
					positions := stream.Positions()
					micro, err := stream.Next(t.Context())
					require.NoError(t, err)
					got := jsonRows(t, micro)
					require.NoError(t, micro.Commit(t.Context()))
					done, total := micro.Progress()
					require.Equal(t, total, done)
					read += total

					rows, err := reference.ReadPlan(t.Context(), batch.Plan{Ranges: micro.Ranges, End: positions}, query.Options)
					require.NoError(t, err)
					require.Equal(t, rows.Schema().String(), micro.Schema().String())
					require.ElementsMatch(t, jsonRows(t, rows), got)
					query.Convert.Types = rows.Plan().Types
				}
			}
			stats := source.Stats()
			switch {
			case strings.HasSuffix(test.tempDir, "missing"):
				assert.Greater(t, stats.Cluster.Total.Records, produced*11/10, "the case must outgrow the memory")
			case stats.Pool.DroppedBytes == 0:
				assert.Equal(t, produced, stats.Cluster.Total.Records)
			default:
				assert.Less(t, stats.Cluster.Total.Records, produced*3/2)
			}
		})
	}
}

func TestAnAbandonedMicroBatchLeavesNothingOnTheShelf(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, drifting(rand.New(rand.NewPCG(2, 2)), 100)...)
	source := openSized(t, b.Config(), consumerpool.Config{Memory: 4 << 20})
	query := inferring(topic)
	query.Convert.OnBadRecord, query.BatchRows, query.Allocator = converter.Skip, 10, testrows.Allocator(t)
	stream, err := source.Stream(t.Context(), query, batch.StreamOptions{})
	require.NoError(t, err)
	defer stream.Close()
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))

	const rounds = 10 // which together are more than the budget can spare
	for range rounds {
		micro, err := stream.Next(t.Context())
		require.NoError(t, err)
		require.True(t, micro.Next())
		micro.Abandon()
	}
	assert.EqualValues(t, 100*rounds, source.Stats().Cluster.Total.Records)
}
