package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromavro"
	"github.com/karrow-go/karrow/internal/base/ordered"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
)

var coresSuite = suite{name: "cores", about: "Decoding one partition on two cores", run: runCores, brokerless: true}

const (
	coresTarget = 1.7
	// coresLaps is how often a turn goes through the corpus, so that filling and draining the queue count for little.
	coresLaps = 3
)

func runCores(ctx context.Context, l *lab) error {
	if runtime.NumCPU() < 2 {
		fmt.Println("\nSkipped: this machine has one core.")
		return nil
	}
	formats := []struct {
		name       string
		encode     func(*plainEvent) ([]byte, error)
		newDecoder func() (converter.Decoder, error)
	}{
		{"JSON", jsonEncoder(false), newJSONDecoder},
		{"Avro", avroEncoder[plainEvent](plainAvro, ""), func() (converter.Decoder, error) {
			return fromavro.New(plainAvro, fromavro.Options{Type: eventType})
		}},
		{"Protobuf", encodeProtobuf, newProtobufDecoder},
	}
	t := table{{"one partition", "wall on 1 core, ns a record", "wall on 2 cores", "speed-up", "CPU on 2 cores against 1"}}
	for _, format := range formats {
		c, err := newPlainCorpus(l, format.name, format.encode)
		if err != nil {
			return err
		}
		decoder, err := format.newDecoder()
		if err != nil {
			return err
		}
		convert, err := stages.New(converter.Options{Value: decoder, Columns: []string{"value"}})
		if err != nil {
			return err
		}
		for _, mode := range []struct {
			name  string
			reuse bool
		}{{"ReuseBuffers", true}, {"defaults", false}} {
			one, two := parallelRacer(c, convert, mode.reuse, 1), parallelRacer(c, convert, mode.reuse, 2)
			s, err := l.race(ctx, c, 2*l.rounds, []racer{one, two})
			if err != nil {
				return err
			}
			a, b := s[one.name], s[two.name]
			t.add(format.name+", "+mode.name, perRow(a.Wall, a.Rows), perRow(b.Wall, b.Rows),
				atLeast(ratio(a.Wall, b.Wall), coresTarget), times(ratio(b.CPU, a.CPU)))
		}
	}
	t.print()
	return nil
}

// parallelRacer converts batches as package batch does: one job more than there
// are cores, and the results in order.
func parallelRacer(c *corpus, convert *stages.Chain, reuseBuffers bool, cores int) racer {
	mem, raw := decodedAllocator(reuseBuffers), rawRecords(convert.InputSchema(), c)
	decode := func(ctx context.Context, batches int, take func(arrow.Array)) error {
		var jobs ordered.Queue[stages.Step]
		for started := 0; started < batches || jobs.Len() > 0; {
			for ; started < batches && jobs.Len() <= cores; started++ {
				batch := raw[started%len(raw)]
				batch.Retain()
				jobs.Go(func() stages.Step { return convert.Run(ctx, mem, stages.Step{Record: batch}) })
			}
			done := <-jobs.Oldest()
			jobs.Pop()
			if done.Err != nil {
				return done.Err
			}
			take(done.Record.Column(0))
			done.Record.Release()
		}
		return nil
	}
	decodeAll := func(ctx context.Context, take func(arrow.Array)) error {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return decode(ctx, len(raw), take)
	}
	return racer{fmt.Sprintf("cores %d, reuse %t", cores, reuseBuffers), decodeAll, func(ctx context.Context) (result, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		runtime.GC()
		if err := decode(ctx, 2*(cores+1), discard); err != nil { // fills the pools
			return result{}, err
		}
		return timed(coresLaps*c.rows, func() error { return decode(ctx, coresLaps*len(raw), discard) })
	}}
}

// rawRecords puts the corpus into the value column. Only a bad record would need the others.
func rawRecords(schema *arrow.Schema, c *corpus) (records []arrow.Record) {
	for _, batch := range c.batches {
		columns := make([]arrow.Array, schema.NumFields())
		for i, field := range schema.Fields() {
			if columns[i] = batch; field.Name != "value" {
				columns[i] = array.MakeArrayOfNull(decodedAllocator(false), field.Type, batch.Len())
			}
		}
		records = append(records, array.NewRecord(schema, columns, int64(batch.Len())))
	}
	return records
}
