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

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/recycle"
)

const (
	corpusRows              = 100_000
	decodeAllocationsTarget = 0.1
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
		batch.Append(payload)
		if c.bytes += len(payload); batch.Len() == builderRows || batch.DataLen() >= builderBytes || row == c.rows {
			c.batches = append(c.batches, batch.NewBinaryArray())
		}
	}
	c.want = want.finish()
	return c, nil
}

func newPlainCorpus(l *lab, title string, encode func(*plainEvent) ([]byte, error)) (*corpus, error) {
	return newCorpus(l, title, newPlainEvent, (*eventBuilders).appendPlain, encode)
}

// A racer is a contestant that decodes a corpus, without a broker.
type racer struct {
	name string
	// pass decodes the corpus once. It lends take each column, unless take is nil.
	pass func(ctx context.Context, take func(arrow.Array)) (result, error)
}

// batchRacer makes a racer of a function that returns an owned column.
func batchRacer(name string, c *corpus, decode func(context.Context, *array.Binary) (arrow.Array, error)) racer {
	decodeAll := func(ctx context.Context, batches []*array.Binary, take func(arrow.Array)) error {
		for _, batch := range batches {
			column, err := decode(ctx, batch)
			if err != nil {
				return err
			}
			if take != nil {
				take(column)
			}
			column.Release()
		}
		return ctx.Err()
	}
	return racer{name, func(ctx context.Context, take func(arrow.Array)) (result, error) {
		// Nobody pays for another's garbage, or for the pools that collecting it empties.
		runtime.GC()
		if err := decodeAll(ctx, c.batches[:min(2, len(c.batches))], nil); err != nil {
			return result{}, err
		}
		return timed(c.rows, func() error { return decodeAll(ctx, c.batches, take) })
	}}
}

func timed(rows int, work func() error) (result, error) {
	cpuBefore, allocationsBefore, err := spent()
	if err != nil {
		return result{}, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return result{}, err
	}
	wall := time.Since(start)
	cpu, allocations, err := spent()
	return result{Rows: int64(rows), CPU: cpu - cpuBefore, Wall: wall, Allocations: allocations - allocationsBefore}, err
}

func decodedAllocator(reuseBuffers bool) memory.Allocator {
	_, mem := recycle.Choose(nil, reuseBuffers)
	return mem
}

func decoderRacer(name string, c *corpus, decoder converter.Decoder, reuseBuffers bool) racer {
	mem := decodedAllocator(reuseBuffers)
	return batchRacer(name, c, func(ctx context.Context, batch *array.Binary) (arrow.Array, error) {
		column, rejects, err := decoder.Decode(ctx, converter.Input{Data: batch, Allocator: mem})
		if len(rejects) > 0 {
			return nil, rejects[0].Err
		}
		return column, err
	})
}

// karrowRacers come first in a race: the targets are for the first of them.
func karrowRacers(c *corpus, decoder converter.Decoder) []racer {
	return []racer{decoderRacer(karrowReusing.name, c, decoder, true), decoderRacer(karrowDefaults.name, c, decoder, false)}
}

// builderRacer is a library that decodes a record, followed by Arrow's builders with recycled buffers.
func builderRacer(name string, c *corpus, appendRow func(*eventBuilders, []byte) error) racer {
	builders := newEventBuilders(new(recycler))
	return batchRacer(name, c, func(_ context.Context, batch *array.Binary) (arrow.Array, error) {
		builders.begin(batch.Len())
		for row := range batch.Len() {
			if err := appendRow(builders, batch.Value(row)); err != nil {
				return nil, err
			}
		}
		return builders.finish(), nil
	})
}

// race checks every racer's columns, then times the racers in turns, on one core.
func (l *lab) race(ctx context.Context, c *corpus, racers []racer) (standings, error) {
	log.Printf("measuring %s", c.title)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, r := range racers {
		if err := c.check(ctx, r); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	medians, err := inTurns(l.rounds, racers, func(r racer) string { return r.name },
		func(r racer) (result, error) { return r.pass(ctx, nil) })
	if err != nil {
		return nil, err
	}
	return medians, l.profileRacers(ctx, c, racers)
}

// check compares every cell that a racer decodes with the events that were encoded.
func (c *corpus) check(ctx context.Context, r racer) error {
	var rows int64
	same := true
	_, err := r.pass(ctx, func(got arrow.Array) {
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
	for cpu := time.Duration(0); cpu < 2*time.Second; {
		one, err := r.pass(ctx, nil)
		if err != nil {
			return err
		}
		cpu += one.CPU
	}
	return nil
}

// leads are the targets of a race: how many times karrow's CPU each peer should need, by name.
type leads map[string]float64

func (s standings) raceTable(c *corpus, racers []racer, targets leads) table {
	t := table{{fmt.Sprintf("%s, %d records of %d bytes", c.title, c.rows, c.bytes/c.rows), "CPU, ns a record", "MB/s", "CPU ratio", "allocations a record"}}
	for i, racer := range racers {
		r := s[racer.name]
		behind := ratio(r.CPU, s[racers[0].name].CPU)
		lead, allocations := times(behind), fmt.Sprintf("%.3f", r.allocationsPerRow())
		if target, ok := targets[racer.name]; ok {
			lead = atLeast(behind, target)
		}
		if i == 0 {
			allocations = judged(allocations, fmt.Sprint("under ", decodeAllocationsTarget), r.allocationsPerRow() < decodeAllocationsTarget)
		} else if r.Allocations == 0 {
			allocations = "not counted" // outside Go
		}
		t.add(racer.name, perRow(r.CPU, r.Rows), fmt.Sprintf("%.0f", float64(c.bytes)/1e6/r.CPU.Seconds()), lead, allocations)
	}
	return t
}

// printRace runs a race and prints its table.
func (l *lab) printRace(ctx context.Context, c *corpus, racers []racer, targets leads) error {
	s, err := l.race(ctx, c, racers)
	if err == nil {
		s.raceTable(c, racers, targets).print()
	}
	return err
}
