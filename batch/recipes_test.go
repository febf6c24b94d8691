package batch_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/testkit/manual"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func ownTransactionRecipe(ctx context.Context, source *batch.Source, query batch.Query, options batch.StreamOptions, db *database) error {
	stored, store, insert := db.positions, db.store, db.insert
	if stored != nil {
		if err := json.Unmarshal(stored, &options.Resume); err != nil {
			return err
		}
		if len(options.Resume) == 0 { // A pattern has matched nothing so far.
			query.From = offsetrange.AtEarliest()
		}
	}
	stream, err := source.Stream(ctx, query, options)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := store(stream.Positions()); err != nil {
		return err
	}

	for mb, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		for mb.Next() {
			if err := insert(mb.Record()); err != nil {
				return err
			}
		}
		if err := mb.Err(); err != nil {
			return err
		}
		if err := store(mb.Positions()); err != nil {
			return err
		}
		if err := mb.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func dropRepeatsRecipe(mb *batch.MicroBatch, insertUnlessPresent func(id string, row converter.Row) error) error {
	positions := mb.Positions()
	for mb.Next() {
		for row := range converter.Rows(mb.Record()) {
			tp := offsetrange.TopicPartition{Topic: row.Topic(), Partition: row.Partition()}
			stamp, _ := row.Timestamp()
			digest := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", stamp.UnixMilli(), row.Key(), row.Value()))
			id := fmt.Sprintf("%v %v %d %x", tp, positions[tp].TopicID, row.Offset(), digest[:16])
			if err := insertUnlessPresent(id, row); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestTheRecipesAreTheManuals(t *testing.T) {
	here, err := os.ReadFile("recipes_test.go")
	require.NoError(t, err)
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var found int
	for _, block := range manual.Blocks(t, "..", "go") {
		if strings.Contains(block.Text, "options.Resume") || strings.Contains(block.Text, "insertUnlessPresent") {
			_, afterDeclarations, _ := strings.Cut(strings.ReplaceAll(block.Text, "\r", ""), "\n\n")
			assert.Contains(t, words(string(here)), words(afterDeclarations), block.Place)
			found++
		}
	}
	assert.Equal(t, 2, found)
}

var errCrash = errors.New("crashed")

// crashPoint fails one step, counted from 1.
type crashPoint struct{ at, steps int }

func (c *crashPoint) step() error {
	c.steps++
	if c.steps == c.at {
		return errCrash
	}
	return nil
}

// database has rows and positions, and one open transaction.
type database struct {
	crashPoint
	rows, uncommitted []string
	positions         []byte
	// onBegun runs once the first positions are stored.
	onBegun func()
}

func (d *database) insert(record arrow.Record) error {
	for row := range converter.Rows(record) {
		d.uncommitted = append(d.uncommitted, string(row.Value()))
	}
	return d.step()
}

func (d *database) store(positions offsetrange.Positions) (err error) {
	if err := d.step(); err != nil {
		return err
	}
	if d.positions == nil {
		defer d.onBegun()
	}
	d.rows = append(d.rows, d.uncommitted...)
	d.uncommitted = nil
	d.positions, err = json.Marshal(positions)
	if err != nil {
		return err
	}
	return d.step()
}

func TestOwnTransactionRecipeSurvivesACrashAtEachStep(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	source := openSource(t, b.Config())
	for _, existed := range []bool{true, false} {
		for at, crashed := 1, true; crashed; at++ {
			topic := testbroker.Name()
			if existed {
				b.CreateTopic(topic, 1)
				b.ProduceValues(topic, 0, "too early")
			}
			db := &database{crashPoint: crashPoint{at: at}, onBegun: func() {
				if !existed {
					b.CreateTopic(topic, 1)
				}
				b.ProduceValues(topic, 0, "a", "b", "c")
			}}
			query := batch.Query{Topics: offsetrange.Pattern(topic), From: offsetrange.AtLatest()}
			for range 3 { // One begins the job, one crashes, and one finishes.
				db.uncommitted = nil
				err := ownTransactionRecipe(within(t, patience), source, query, batch.StreamOptions{AvailableNow: true, MaxOffsets: 2}, db)
				if !errors.Is(err, errCrash) {
					require.NoError(t, err)
				}
			}
			assert.Equal(t, []string{"a", "b", "c"}, db.rows, "crash at step %d", at)
			crashed = db.steps >= at
		}
	}
}

// uniqueSink has a unique index.
type uniqueSink struct {
	crashPoint
	byID map[string]string
}

func (s *uniqueSink) insert(id string, row converter.Row) error {
	if _, present := s.byID[id]; !present {
		s.byID[id] = string(row.Value())
	}
	return s.step()
}

// run is one process of a group, which ends when it has caught up or crashes.
func (s *uniqueSink) run(t *testing.T, source *batch.Source, topic, id string) {
	t.Helper()
	options := availableInGroup(id)
	options.MaxOffsets = 2
	stream := openStream(t, source, tolerant(whole(topic)), options)
	defer stream.Close()
	for mb, err := range stream.All(within(t, patience)) {
		require.NoError(t, err)
		if dropRepeatsRecipe(mb, s.insert) != nil {
			return
		}
		require.NoError(t, mb.Commit(t.Context()))
		if s.step() != nil {
			return
		}
	}
}

func (s *uniqueSink) values() []string { return slices.Sorted(maps.Values(s.byID)) }

func valued(from int64, values ...string) (records []testbatch.Record) {
	for i, value := range values {
		records = append(records, testbatch.Record{Offset: from + int64(i), Timestamp: testbatch.BaseTimestamp, Value: []byte(value)})
	}
	return records
}

func TestDroppingRepeatsSurvivesACrashAtEachStep(t *testing.T) {
	t.Parallel()
	const steps = 5 // three rows and two commits
	for at := 1; at <= steps; at++ {
		t.Run(fmt.Sprint("re-created after step ", at), func(t *testing.T) {
			t.Parallel()
			b, id := testbroker.New(t), testbroker.Name()
			source, topic := openSource(t, b.Config()), b.Topic(1)
			sink := &uniqueSink{crashPoint{at: at}, map[string]string{}}
			b.Produce(topic, 0, valued(0, "a", "b", "c")...)
			sink.run(t, source, topic, id)
			sink.run(t, source, topic, id)
			require.Equal(t, []string{"a", "b", "c"}, sink.values())

			b.RecreateTopic(topic, 1)
			b.Produce(topic, 0, valued(0, "a", "x", "y")...)
			sink.steps = 0
			sink.run(t, source, topic, id)
			sink.run(t, source, topic, id)
			assert.Equal(t, []string{"a", "a", "b", "c", "x", "y"}, sink.values())
		})
		t.Run(fmt.Sprint("truncated after step ", at), func(t *testing.T) {
			t.Parallel()
			b, id := testbroker.Fake(t), testbroker.Name()
			log := b.Script(testbatch.Batch{Records: valued(0, "a")}, testbatch.Batch{Records: valued(1, "b", "c")})
			source := openSource(t, b.Config())
			sink := &uniqueSink{crashPoint{at: at}, map[string]string{}}
			sink.run(t, source, log.Topic, id)
			before := sink.values()

			log.Elect(1, testbatch.Batch{Records: valued(1, "x", "y", "z")})
			sink.run(t, openSource(t, b.Config()), log.Topic, id)
			assert.Equal(t, append(before, "x", "y", "z"), sink.values())
		})
	}
}
