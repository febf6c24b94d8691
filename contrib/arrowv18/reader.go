package arrowv18

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
)

// Reader returns a v18 reader of the batches that source has yet to give, such
// as those of batch.Rows or reader.Reader. It fails only where [Schema] does.
//
// The caller must release the result, which holds a reference of its own to
// source until then. Each batch is borrowed until the next call of Next; Retain
// it to keep it. Err is the source's error, unchanged.
func Reader(source array17.RecordReader) (array.RecordReader, error) {
	schema, err := Schema(source.Schema())
	if err != nil {
		return nil, err
	}
	source.Retain()
	r := &reader{source: source, schema: schema}
	r.refs.Store(1)
	return r, nil
}

type reader struct {
	source array17.RecordReader
	schema *arrow.Schema
	record arrow.RecordBatch
	refs   atomic.Int64
}

func (r *reader) Next() bool {
	r.releaseRecord()
	if r.source.Next() {
		r.record = shareRecord(r.source.Record(), r.schema)
	}
	return r.record != nil
}

func (r *reader) RecordBatch() arrow.RecordBatch { return r.record }

func (r *reader) Record() arrow.RecordBatch { return r.record }

func (r *reader) Schema() *arrow.Schema { return r.schema }

func (r *reader) Err() error { return r.source.Err() }

func (r *reader) Retain() { r.refs.Add(1) }

func (r *reader) Release() {
	if r.refs.Add(-1) == 0 {
		r.releaseRecord()
		r.source.Release()
	}
}

func (r *reader) releaseRecord() {
	if r.record != nil {
		r.record.Release()
		r.record = nil
	}
}
