package batch_test

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// sharedDatabase holds values and positions, and is a state that is its own snapshot.
type sharedDatabase struct {
	mu        sync.Mutex
	positions offsetrange.Positions
	values    []string
	down      error
}

func newSharedDatabase() *sharedDatabase { return &sharedDatabase{positions: offsetrange.Positions{}} }

func (d *sharedDatabase) Load(context.Context) (offsetrange.Positions, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.positions), d.down
}

func (d *sharedDatabase) Add(_ context.Context, firsts offsetrange.Positions) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.Copy(firsts, d.positions)
	d.positions = firsts
	return nil
}

func (d *sharedDatabase) Open(ctx context.Context, tp offsetrange.TopicPartition) (offsetrange.Position, error) {
	positions, err := d.Load(ctx)
	return positions[tp], err
}

func (*sharedDatabase) Restore(context.Context, offsetrange.TopicPartition, arrow.Record) error {
	return errors.New("there is nothing to restore")
}

func (*sharedDatabase) Drop(offsetrange.TopicPartition) {}

// store reports whether the micro-batch got past the fence.
func (d *sharedDatabase) store(t *testing.T, mb *batch.MicroBatch) bool {
	t.Helper()
	values := valuesOf(mb.Rows)
	require.NoError(t, mb.Err())
	d.mu.Lock()
	defer d.mu.Unlock()
	next := maps.Clone(d.positions)
	for _, move := range mb.Moves() {
		if next[move.TopicPartition] != move.From {
			return false
		}
		next[move.TopicPartition] = move.Until
	}
	d.positions, d.values = next, append(d.values, values...)
	return true
}

func (d *sharedDatabase) options(id string) batch.StreamOptions {
	options := inGroup(id)
	options.Positions = d
	return options
}

func (d *sharedDatabase) followUntil(t *testing.T, stream *batch.Stream, want ...string) {
	t.Helper()
	for len(d.values) < len(want) {
		mb := mustNext(t, stream)
		require.True(t, d.store(t, mb))
		require.NoError(t, mb.Commit(t.Context()))
	}
	require.ElementsMatch(t, want, d.values)
}

func mustNext(t *testing.T, stream *batch.Stream) *batch.MicroBatch {
	t.Helper()
	mb, err := stream.Next(within(t, patience))
	require.NoError(t, err)
	return mb
}

func TestStoredPositionsOutliveACrashBeforeCommit(t *testing.T) {
	b, db, id := testbroker.New(t), newSharedDatabase(), testbroker.Name()
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, "a", "b")
	source, options := openSource(t, b.Config()), db.options(id)
	options.State = db
	crashing := openStream(t, source, whole(topic), options)
	assert.False(t, crashing.Resumed())
	require.True(t, db.store(t, mustNext(t, crashing)))
	crashing.Close()
	require.Zero(t, committedOffsets(t, b, id)[tp(topic, 0)])

	b.ProduceValues(topic, 0, "c")
	stream := openStream(t, source, whole(topic), options)
	assert.True(t, stream.Resumed())
	db.followUntil(t, stream, "a", "b", "c")
	assert.Equal(t, int64(3), committedOffsets(t, b, id)[tp(topic, 0)])

	empty := newSharedDatabase() // The group's offsets do not count.
	stream.Close()
	empty.followUntil(t, openStream(t, source, whole(topic), empty.options(id)), "a", "b", "c")
}

func TestStalledMemberAndItsSuccessorFenceEachOther(t *testing.T) {
	for name, stalledWins := range map[string]bool{"the stalled member stores first": true, "the successor does": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, db, id := testbroker.New(t), newSharedDatabase(), testbroker.Name()
			topic := b.Topic(1)
			b.ProduceValues(topic, 0, "a", "b")
			source, hasty := openSource(t, b.Config()), db.options(id)
			hasty.Group.MaxPollInterval = 500 * time.Millisecond
			stalled := openStream(t, source, whole(topic), hasty)
			winner := mustNext(t, stalled)
			successor := openStream(t, source, whole(topic), db.options(id))
			loser := mustNext(t, successor)
			if !stalledWins {
				winner, loser = loser, winner
			}

			require.True(t, db.store(t, winner))
			require.NoError(t, winner.Commit(t.Context()))
			require.False(t, db.store(t, loser))
			loser.Abandon()
			b.ProduceValues(topic, 0, "c")
			db.followUntil(t, successor, "a", "b", "c")
		})
	}
}

func TestStoredGroupFixesItsStartAndFindsWhatIsNew(t *testing.T) {
	b, db, id := testbroker.New(t), newSharedDatabase(), testbroker.Name()
	topic, added := b.Topic(1), b.Topic(1)
	b.ProduceValues(topic, 0, "before the job")
	source, query := openSource(t, b.Config()), whole(topic)
	query.From = offsetrange.AtLatest()
	openStream(t, source, query, db.options(id)).Close()

	b.AddPartitions(topic, 2)
	b.ProduceValues(topic, 0, "while down")
	b.ProduceValues(topic, 1, "in a new partition")
	b.ProduceValues(added, 0, "before it was added")
	query.Topics = offsetrange.Topics(topic, added)
	stream := openStream(t, source, query, db.options(id))
	b.ProduceValues(added, 0, "after")
	db.followUntil(t, stream, "while down", "in a new partition", "after")
}

func TestStoredGroupNoticesLossWhileItWasDown(t *testing.T) {
	b, db, id := testbroker.New(t), newSharedDatabase(), testbroker.Name()
	b.CreateTopic(id+"-replaced", 1)
	b.CreateTopic(id+"-deleted", 1)
	b.ProduceValues(id+"-replaced", 0, "old")
	source, query := openSource(t, b.Config()), batch.Query{Topics: offsetrange.Pattern(id + "-.*")}
	stream := openStream(t, source, query, db.options(id))
	db.followUntil(t, stream, "old")
	stream.Close()

	b.DeleteTopic(id + "-deleted")
	_, err := source.Stream(t.Context(), query, db.options(id))
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)
	assert.Equal(t, offsetrange.PartitionDeleted, loss.Cause)

	b.RecreateTopic(id+"-replaced", 1)
	b.ProduceValues(id+"-replaced", 0, "new")
	query.AllowDataLoss = true
	db.followUntil(t, openStream(t, source, query, db.options(id)), "old", "new")
}

type forgetfulStore struct{ *sharedDatabase }

func (forgetfulStore) Add(context.Context, offsetrange.Positions) error { return nil }

func TestPositionStoreThatFails(t *testing.T) {
	b, db, id := testbroker.New(t), newSharedDatabase(), testbroker.Name()
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, "a")
	source, options := openSource(t, b.Config()), db.options(id)
	_, err := source.Stream(t.Context(), whole(topic), batch.StreamOptions{Positions: db})
	assert.ErrorContains(t, err, "needs a group")
	options.Positions = forgetfulStore{db}
	_, err = source.Stream(t.Context(), whole(topic), options)
	assert.ErrorContains(t, err, "does not load it")

	stream := openStream(t, source, whole(topic), db.options(id))
	mustNext(t, stream).Abandon()
	db.down = errors.New("the database is down")
	_, err = stream.Next(t.Context())
	assert.ErrorIs(t, err, db.down)
	db.down = nil
	db.followUntil(t, stream, "a")
}

func TestTopicAddedToResumeStartsAtFrom(t *testing.T) {
	b := testbroker.New(t)
	topic, added := b.Topic(1), b.Topic(1)
	b.ProduceValues(topic, 0, "a", "b")
	b.ProduceValues(added, 0, "gone", "c", "d")
	b.DeleteRecords(added, 0, 1)
	source := openSource(t, b.Config())
	for want, from := range map[int64]offsetrange.Bound{
		1: {},
		2: offsetrange.AtOffsets(map[offsetrange.TopicPartition]int64{tp(topic, 0): 99, tp(added, 0): 2}),
		3: offsetrange.AtLatest(),
	} {
		for _, topics := range []offsetrange.Selection{offsetrange.Topics(topic, added), offsetrange.Partitions(tp(topic, 0), tp(added, 0))} {
			options := batch.StreamOptions{Resume: offsetrange.Positions{tp(topic, 0): {Offset: 1}}}
			stream := openStream(t, source, batch.Query{Topics: topics, From: from}, options)
			assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 1, tp(added, 0): want}, offsetsOf(stream.Positions()))
			assert.Len(t, valuesOf(mustNext(t, stream).Rows), int(4-want))
		}
	}
}
