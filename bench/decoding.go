package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const (
	corpusRows              = 100_000
	decodeAllocationsTarget = 0.1
	// A shared core's speed can halve for seconds. Many short turns give all racers the same share of that.
	turnsPerRound = 3
	turnCPU       = 40 * time.Millisecond
)

// A corpus is seeded events in one format, and the column that they must decode to.
type corpus struct {
	title string
	// batches are cut as a reader cuts them by default.
	batches     []*array.Binary
	want        arrow.Array
	rows, bytes int
}

func newCorpus[E any](l *lab, title string, newEvent func(*rand.Rand) *E, add func(*eventBuilders, *E), encode func(*E) ([]byte, error)) (*corpus, error) {
	c := &corpus{title: title, rows: max(1, int(corpusRows*l.scale))}
	random, want := rand.New(rand.NewPCG(1, 2)), newEventBuilders(memory.DefaultAllocator)
	batch := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	want.begin(c.rows)
	for row := 1; row <= c.rows; row++ {
		event := newEvent(random)
		payload, err := encode(event)
		if err != nil {
			return nil, err
		}
		add(want, event)
		c.add(batch, payload, row)
	}
	c.want = want.finish()
	return c, nil
}

// add appends a row's payload, counting from 1, and ends the batch where a reader would.
func (c *corpus) add(batch *array.BinaryBuilder, payload []byte, row int) {
	batch.Append(payload)
	c.bytes += len(payload)
	if batch.Len() == builderRows || batch.DataLen() >= builderBytes || row == c.rows {
		c.batches = append(c.batches, batch.NewBinaryArray())
	}
}

func newPlainCorpus(l *lab, title string, encode func(*plainEvent) ([]byte, error)) (*corpus, error) {
	return newCorpus(l, title, newPlainEvent, (*eventBuilders).appendPlain, encode)
}

// race checks every racer's columns, then times the racers in turns, on one
// core. It returns their totals.
func (l *lab) race(ctx context.Context, c *corpus, rounds int, racers []racer) (standings, error) {
	log.Printf("measuring %s", c.title)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, r := range racers {
		if err := c.check(ctx, r); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	totals := standings{}
	for round := range rounds {
		for turn := range racers {
			r := racers[(round+turn)%len(racers)]
			cost, err := r.turn(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
			totals[r.name] = totals[r.name].plus(cost)
		}
	}
	return totals, l.profileRacers(ctx, c, racers)
}

// check compares every cell that a racer decodes with the events that were encoded.
func (c *corpus) check(ctx context.Context, r racer) error {
	var rows int64
	same := true
	err := r.decodeAll(ctx, func(got arrow.Array) {
		until := rows + int64(got.Len())
		same = same && until <= int64(c.rows) && array.Equal(array.NewSlice(c.want, rows, until), got)
		rows = until
	})
	if err == nil && (!same || rows != int64(c.rows)) {
		return errors.New("its columns differ from the events that were encoded")
	}
	return err
}

func (l *lab) profileRacers(ctx context.Context, c *corpus, racers []racer) error {
	if l.profileDir == "" {
		return nil
	}
	if err := os.MkdirAll(l.profileDir, 0o750); err != nil {
		return err
	}
	for _, r := range racers {
		file, err := os.Create(filepath.Join(l.profileDir, slug(c.title)+"."+slug(r.name)+".pprof"))
		if err != nil {
			return err
		}
		if err := errors.Join(profileRacer(ctx, r, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func profileRacer(ctx context.Context, r racer, file *os.File) error {
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	_, err := repeatFor(2*time.Second, func() (result, error) { return r.turn(ctx) })
	return err
}

// leads are the targets of a race: how many times karrow's CPU each peer should need, by name.
type leads map[string]float64

func (s standings) raceTable(c *corpus, racers []racer, targets leads) table {
	t := table{{fmt.Sprintf("%s, %d records of %d bytes", c.title, c.rows, c.bytes/c.rows), "CPU, ns a record", "MB/s", "CPU ratio", "allocations a record"}}
	for i, racer := range racers {
		r := s[racer.name]
		behind := r.cpuPerRow() / s[racers[0].name].cpuPerRow()
		lead, allocations := times(behind), fmt.Sprintf("%.3f", r.allocationsPerRow())
		if target, ok := targets[racer.name]; ok {
			lead = atLeast(behind, target)
		}
		if i == 0 && len(targets) > 0 {
			allocations = judged(allocations, fmt.Sprint("under ", decodeAllocationsTarget), r.allocationsPerRow() < decodeAllocationsTarget)
		} else if r.Allocations == 0 {
			allocations = "not counted" // outside Go
		}
		t.add(racer.name, perRow(r.CPU, r.Rows), fmt.Sprintf("%.0f", 1e3*float64(c.bytes)/float64(c.rows)/r.cpuPerRow()), lead, allocations)
	}
	return t
}

// printRace runs a race and prints its table.
func (l *lab) printRace(ctx context.Context, c *corpus, racers []racer, targets leads) error {
	s, err := l.race(ctx, c, turnsPerRound*l.rounds, racers)
	if err == nil {
		s.raceTable(c, racers, targets).print()
	}
	if err == nil && len(targets) > 0 {
		l.chart.add(c.title, s, namesOf(racers, func(r racer) string { return r.name }))
	}
	return err
}
