package columns

import (
	"fmt"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// record is an Arrow record that lives in its [recordParts]. Arrow's own would
// cost two allocations, and one more to check the type of each column.
type record struct {
	refs    atomic.Int64
	schema  *arrow.Schema
	rows    int64
	columns []arrow.Array

	rawHeaderKeys map[int]string
}

func (r *record) Schema() *arrow.Schema    { return r.schema }
func (r *record) NumRows() int64           { return r.rows }
func (r *record) NumCols() int64           { return int64(len(r.columns)) }
func (r *record) Columns() []arrow.Array   { return r.columns }
func (r *record) Column(i int) arrow.Array { return r.columns[i] }
func (r *record) ColumnName(i int) string  { return r.schema.Field(i).Name }

func (r *record) Retain() { r.refs.Add(1) }

func (r *record) Release() {
	if r.refs.Add(-1) == 0 {
		for _, column := range r.columns {
			column.Release()
		}
		clear(r.columns)
		r.columns = nil
	}
}

// standard is the same record as Arrow makes it, which does all that is not on the hot path.
func (r *record) standard() arrow.Record { return array.NewRecord(r.schema, r.columns, r.rows) }

func (r *record) NewSlice(i, j int64) arrow.Record {
	standard := r.standard()
	defer standard.Release()
	return standard.NewSlice(i, j)
}

func (r *record) SetColumn(i int, column arrow.Array) (arrow.Record, error) {
	standard := r.standard()
	defer standard.Release()
	return standard.SetColumn(i, column)
}

func (r *record) MarshalJSON() ([]byte, error) {
	standard := r.standard()
	defer standard.Release()
	return standard.MarshalJSON()
}

func (r *record) String() string {
	standard := r.standard()
	defer standard.Release()
	return fmt.Sprint(standard)
}
