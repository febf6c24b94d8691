package batch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

var errStore = errors.New("the store failed")

// memoryStore fails its failAt-th save, before or after that takes effect.
type memoryStore struct {
	data          []byte
	saves, failAt int
	failAfter     bool
}

func (s *memoryStore) Load(context.Context) ([]byte, error) { return s.data, nil }

func (s *memoryStore) Save(_ context.Context, data []byte) error {
	s.saves++
	if s.saves != s.failAt || s.failAfter {
		s.data = bytes.Clone(data)
	}
	if s.saves == s.failAt {
		return errStore
	}
	return nil
}

func openDir(t *testing.T, path string) *batch.CheckpointDir {
	t.Helper()
	dir, err := batch.OpenCheckpointDir(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dir.Close()) })
	return dir
}

func TestEverySelectionAndStartContinuesAfterARestart(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	source := openSource(t, broker.Config())
	for _, kind := range []string{"topics", "pattern", "partitions"} {
		for _, from := range []string{"earliest", "latest", "offsets", "time"} {
			topic, want := fill(broker, 10, 10)
			query := batch.Query{Topics: map[string]offsetrange.Selection{
				"topics":     offsetrange.Topics(topic),
				"pattern":    offsetrange.Pattern(regexp.QuoteMeta(topic)),
				"partitions": offsetrange.Partitions(tp(topic, 0), tp(topic, 1)),
			}[kind]}
			skipped := 0
			switch from {
			case "latest":
				query.From, skipped = offsetrange.AtLatest(), 10
			case "offsets":
				query.From, skipped = offsetrange.AtOffsets(map[offsetrange.TopicPartition]int64{tp(topic, 0): 4, tp(topic, 1): 4}), 4
			case "time":
				query.From, skipped = at(want[tp(topic, 0)][7].Timestamp), 7
			}
			query.AllowDataLoss = skipped%2 == 0
			options := batch.StreamOptions{Checkpoint: &memoryStore{}, AvailableNow: true, MaxOffsets: 7}

			// The first run only resolves the start, and must have stored it.
			openStream(t, source, query, options).Close()
			got := testrows.Set{}
			for range 2 {
				for partition := range int32(2) {
					merge(want, testrows.Set{tp(topic, partition): broker.Fill(topic, partition, 5, 5)})
				}
				rows, _, gaps := drainAvailable(t, openStream(t, source, query, options))
				require.Empty(t, gaps)
				merge(got, rows)
			}
			for partition := range want {
				want[partition] = want[partition][skipped:]
			}
			testrows.RequireSet(t, want, got)
		}
	}
}

func TestUncommittedBatchIsReplayedWithItsIDAndRows(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 30, 30)
	path := filepath.Join(t.TempDir(), "new", "folder")
	dir := openDir(t, path)
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{Checkpoint: dir, MaxOffsets: 20})
	commitNext(t, stream)
	before, want := nextBatch(t, stream)
	require.NoError(t, dir.Close())
	require.ErrorIs(t, before.Commit(t.Context()), os.ErrClosed)

	broker.Fill(topic, 0, 10, 10)
	options := batch.StreamOptions{Checkpoint: openDir(t, path), MaxOffsets: 3}
	stream = openStream(t, openSource(t, broker.Config()), whole(topic), options)
	after, got := commitNext(t, stream)
	assert.Equal(t, []any{int64(1), before.Ranges, true}, []any{after.ID, after.Ranges, after.Replayed})
	testrows.RequireSet(t, want, got)
	next, rows := commitNext(t, stream)
	assert.Equal(t, []any{int64(2), 3, false}, []any{next.ID, count(rows), next.Replayed})
}

func TestSinkKeyedOnIDSurvivesEachFailedSave(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, want := fill(broker, 12, 5)
	source := openSource(t, broker.Config())
	run := func(store *memoryStore, sink map[int64]testrows.Set, limit int64) error {
		stream, err := source.Stream(t.Context(), whole(topic), batch.StreamOptions{Checkpoint: store, AvailableNow: true, MaxOffsets: limit})
		if err != nil {
			return err
		}
		defer stream.Close()
		for mb, err := range stream.All(t.Context()) {
			if err == nil && sink[mb.ID] == nil {
				sink[mb.ID], err = testrows.Drain(mb)
			} else if err == nil {
				_, err = testrows.Drain(mb)
			}
			if err == nil {
				err = mb.Commit(t.Context())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	const saves = 1 + 2*4 // the start, then each batch's ranges and commit
	for attempt := range 2 * saves {
		store, sink := &memoryStore{failAt: 1 + attempt/2, failAfter: attempt%2 == 1}, map[int64]testrows.Set{}
		require.ErrorIs(t, run(store, sink, 5), errStore)
		require.NoError(t, run(store, sink, 3))
		got := testrows.Set{}
		for id := range int64(len(sink)) {
			merge(got, sink[id])
		}
		testrows.RequireSet(t, want, got)
	}
}

func TestCheckpointIsLockedAndStaysSmall(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 20)
	path := t.TempDir()
	dir := openDir(t, path)
	_, err := batch.OpenCheckpointDir(path)
	require.ErrorIs(t, err, batch.ErrCheckpointInUse)

	follow(t, openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{Checkpoint: dir, MaxOffsets: 1}), written)
	files, err := os.ReadDir(path)
	require.NoError(t, err)
	assert.Len(t, files, 2)
	data, err := dir.Load(t.Context())
	require.NoError(t, err)
	assert.Less(t, len(data), 300)
	assert.Contains(t, string(data), fmt.Sprintf(`{"offset":20,"epoch":0,"topicId":"%v"}`, offsetrange.TopicID(broker.TopicID(topic))))
}

func TestUnusableCheckpointIsNeverAFreshStart(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 20)
	source := openSource(t, broker.Config())
	store := &memoryStore{}
	follow(t, openStream(t, source, whole(topic), batch.StreamOptions{Checkpoint: store}), written)
	edited := func(from, to string) string {
		require.Contains(t, string(store.data), from)
		return string(bytes.Replace(store.data, []byte(from), []byte(to), 1))
	}
	for content, want := range map[string]error{
		"":                                       batch.ErrCheckpointDamaged,
		"{}":                                     batch.ErrCheckpointDamaged,
		string(store.data[:len(store.data)/2]):   batch.ErrCheckpointDamaged,
		edited(`"offset":20`, `"offset":10`):     batch.ErrCheckpointDamaged,
		edited(`Checkpoint":1`, `Checkpoint":2`): batch.ErrCheckpointTooNew,
	} {
		path := filepath.Join(t.TempDir(), "karrow-checkpoint.json")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := source.Stream(t.Context(), whole(topic), batch.StreamOptions{Checkpoint: openDir(t, filepath.Dir(path))})
		require.ErrorIs(t, err, want, content)
		left, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(left))
	}

	var reformatted bytes.Buffer
	require.NoError(t, json.Indent(&reformatted, store.data, "", "  "))
	assert.True(t, isCaughtUp(openStream(t, source, whole(topic), batch.StreamOptions{Checkpoint: &memoryStore{data: reformatted.Bytes()}})))
}
