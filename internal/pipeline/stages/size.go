package stages

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
)

const (
	// DefaultBatchBytes is the default of reader.Options.BatchBytes.
	DefaultBatchBytes = 1 << 20
	// decodedPerRaw leaves room for what ordinary records gain by decoding, so that their batches stay whole.
	decodedPerRaw   = 2
	minDecodedBytes = 256 << 10
	// blankDiscount is how much less the columns count that a batch does not use. They
	// take no memory here, but whoever writes the batch out goes through them.
	blankDiscount = 16
)

// A stopper is one of karrow's own decoders. It takes rows until their columns reach
// a size, and at least one, and gives the size that they did reach.
type stopper interface {
	DecodeWithin(ctx context.Context, input converter.Input, bytes, blankDiscount int) (_ arrow.Array, _ []converter.Reject, size int, _ error)
}

// sizer ends batches by what they decode to.
type sizer struct {
	bytes, blankDiscount int
	// mostRows bounds the batches of decoders that cannot stop, by their types' width.
	mostRows int64
	// likelyRows is how many rows fit, to judge by the last batch that did not.
	likelyRows atomic.Int64
}

func (c *decode) newSizer(batchBytes int) *sizer {
	s := &sizer{bytes: max(decodedPerRaw*cmp.Or(batchBytes, DefaultBatchBytes), minDecodedBytes), blankDiscount: blankDiscount}
	if c.policy == converter.Skip {
		s.blankDiscount = 1 // leaving a row out copies every column
	}
	width := 0
	for _, decoder := range []converter.Decoder{c.key.decoder, c.value.decoder} {
		if _, stops := decoder.(stopper); decoder != nil && !stops {
			width += rowBytes(decoder.Type())
		}
	}
	s.mostRows = math.MaxInt32
	if width > 0 {
		s.mostRows = int64(max(s.bytes/width, 1))
	}
	s.likelyRows.Store(s.mostRows)
	return s
}

// rowBytes is what a row of a type takes, with one element in each list.
func rowBytes(dataType arrow.DataType) (bytes int) {
	switch t := dataType.(type) {
	case arrow.FixedWidthDataType:
		return t.BitWidth() / 8
	case arrow.BinaryDataType:
		return 4
	case arrow.NestedType:
		for _, field := range t.Fields() {
			bytes += rowBytes(field.Type)
		}
	}
	return bytes
}

// share is how many of a batch's rows to decode next, so that its parts come out even.
func (s *sizer) share(rows int64) int64 {
	likely := s.likelyRows.Load()
	parts := (rows + likely - 1) / likely
	return (rows + parts - 1) / parts
}

// note learns from a batch. It aims a little low, as a batch that has to stop is
// finished by one core. Until one has had to, it leaves batches as they come.
func (s *sizer) note(rows, size int, stopped bool) {
	if stopped || s.likelyRows.Load() < s.mostRows {
		fitting := int64(rows) * int64(s.bytes-s.bytes/8) / int64(max(size, 1))
		s.likelyRows.Store(min(max(fitting, 1), s.mostRows))
	}
}
