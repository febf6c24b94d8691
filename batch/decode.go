package batch

import (
	"context"
	"errors"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/conversion"
	"github.com/karrow-go/karrow/internal/ordered"
)

// decoding is the stage after a fanIn. It decodes several batches at once, also
// of one partition, and keeps their order.
type decoding struct {
	fan       *fanIn
	converter *conversion.Converter
	mem       memory.Allocator
	// width is one more than the cores, so that none idles while the caller works.
	width   int
	jobs    ordered.Queue[step]
	drained bool
}

// next returns false once the fanIn has ended and all its steps have been given.
func (d *decoding) next() (step, bool) {
	if d.converter.Schema() == d.converter.InputSchema() {
		return d.fan.next()
	}
	for !d.drained || d.jobs.Len() > 0 {
		incoming := d.fan.steps
		if d.drained || d.jobs.Len() >= d.width {
			incoming = nil
		}
		// Starting a job comes before finishing one, or the queue would run dry.
		select {
		case s, ok := <-incoming:
			d.start(s, ok)
			continue
		default:
		}
		select {
		case s, ok := <-incoming:
			d.start(s, ok)
		case s := <-d.jobs.Oldest():
			d.jobs.Pop()
			return s, true
		}
	}
	return step{}, false
}

func (d *decoding) start(s step, ok bool) {
	if d.drained = !ok; ok {
		d.jobs.Go(func() step { return d.decode(s) })
	}
}

func (d *decoding) decode(s step) step {
	if s.record == nil {
		return s
	}
	defer s.record.Release()
	result, err := d.converter.Convert(d.fan.ctx, d.mem, s.record)
	s.record, s.skipped, s.bad, s.err = result.Record, result.Skipped, result.Bad, err
	if bad, ok := errors.AsType[*converter.BadRecordError](err); ok {
		s.offsets -= s.position.Offset - bad.Offset
		s.position.Offset, s.reached = bad.Offset, true
	}
	if err != nil && d.fan.ctx.Err() != nil && !s.reached {
		s.err = context.Cause(d.fan.ctx) // whatever ended the read also interrupted the decoder
	}
	return s
}

func (d *decoding) stop() {
	d.fan.stop()
	for ; d.jobs.Len() > 0; d.jobs.Pop() {
		(<-d.jobs.Oldest()).release()
	}
}
