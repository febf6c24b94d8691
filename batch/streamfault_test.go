package batch_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// unansweringStore saves, and then fails with lostAnswer if that is set.
type unansweringStore struct {
	data       []byte
	lostAnswer error
}

func (s *unansweringStore) Load(context.Context) ([]byte, error) { return s.data, nil }

func (s *unansweringStore) Save(_ context.Context, data []byte) error {
	s.data = data
	return s.lostAnswer
}

func TestReplayAfterAFailedCommitThatTookEffectSurvivesACrash(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 10)
	store := &unansweringStore{}
	source, options := openSource(t, broker.Config()), batch.StreamOptions{Checkpoint: store, AvailableNow: true}
	stream := openStream(t, source, whole(topic), options)
	mb, _ := nextBatch(t, stream)
	store.lostAnswer = io.ErrUnexpectedEOF
	require.Error(t, mb.Commit(t.Context()))
	store.lostAnswer = nil
	mb.Abandon()

	// The sink now starts to overwrite what it had for this ID, and crashes.
	_, err := stream.Next(t.Context())
	require.NoError(t, err)
	stream.Close()

	again, rows := commitNext(t, openStream(t, source, whole(topic), options))
	assert.Equal(t, mb.ID, again.ID)
	testrows.RequireSet(t, written, rows)
}

func TestBrokenConnectionIsNotTheEndOfAStream(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 10)
	store := &unansweringStore{}
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{Checkpoint: store, AvailableNow: true})
	store.lostAnswer = fmt.Errorf("%w: %w", cluster.ErrUnreachable, io.EOF)
	_, err := stream.Next(t.Context())
	require.ErrorIs(t, err, cluster.ErrUnreachable)
	require.NotErrorIs(t, err, io.EOF)

	store.lostAnswer = nil
	follow(t, stream, written)
}

func TestBusyPartitionDoesNotStarveAQuietOne(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 100, 0)
	source := openSized(t, broker.Config(), oneBatchAtATime)
	stream := openStream(t, source, whole(topic), batch.StreamOptions{DiscoveryInterval: time.Hour})
	broker.Fill(topic, 1, 1, 1)

	ctx := within(t, 10*time.Second)
	for served := false; !served; {
		mb, err := stream.Next(ctx)
		require.NoError(t, err)
		broker.Fill(topic, 0, 20, 1) // so that each read learns of a later end
		rows, err := testrows.Drain(mb)
		require.NoError(t, err)
		require.NoError(t, mb.Commit(ctx))
		served = len(rows[tp(topic, 1)]) > 0
	}
}

func TestPlaceholderIsNoPositionToResumeAt(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, store := broker.Topic(1), &unansweringStore{}
	_, err := openSource(t, broker.Config()).Stream(t.Context(), whole(topic), batch.StreamOptions{
		Checkpoint: store, Resume: offsetrange.Positions{tp(topic, 0): {Offset: offsetrange.Earliest}},
	})
	require.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.Nil(t, store.data)
}
