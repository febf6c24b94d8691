package main

import (
	"context"
	"runtime"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/recycle"
)

// A racer is a contestant that decodes a corpus, without a broker.
type racer struct {
	name string
	// decodeAll lends take each column of the corpus.
	decodeAll func(ctx context.Context, take func(arrow.Array)) error
	// turn decodes for a short while, and says what that cost.
	turn func(context.Context) (result, error)
}

// batchRacer makes a racer of a function that returns an owned column.
func batchRacer(name string, c *corpus, decode func(context.Context, *array.Binary) (arrow.Array, error)) racer {
	done := 0
	next := func(ctx context.Context, take func(arrow.Array)) (result, error) {
		batch := c.batches[done%len(c.batches)]
		done++
		return timed(batch.Len(), func() error {
			column, err := decode(ctx, batch)
			if err != nil {
				return err
			}
			defer column.Release()
			take(column)
			return ctx.Err()
		})
	}
	decodeAll := func(ctx context.Context, take func(arrow.Array)) (err error) {
		for done = 0; done < len(c.batches) && err == nil; {
			_, err = next(ctx, take)
		}
		return err
	}
	return racer{name, decodeAll, func(ctx context.Context) (result, error) {
		// Nobody pays for another's garbage, or for the pools that collecting it empties.
		runtime.GC()
		if _, err := next(ctx, discard); err != nil {
			return result{}, err
		}
		return repeatFor(turnCPU, func() (result, error) { return next(ctx, discard) })
	}}
}

func discard(arrow.Array) {}

// repeatFor adds up measurements until they have taken so much CPU time.
func repeatFor(cpu time.Duration, measure func() (result, error)) (sum result, err error) {
	for sum.CPU < cpu && err == nil {
		var one result
		one, err = measure()
		sum = sum.plus(one)
	}
	return sum, err
}

func (r result) plus(other result) result {
	return result{Rows: r.Rows + other.Rows, CPU: r.CPU + other.CPU, Wall: r.Wall + other.Wall, Allocations: r.Allocations + other.Allocations}
}

func (r result) cpuPerRow() float64 { return float64(r.CPU) / float64(r.Rows) }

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
