package columns

import (
	"fmt"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// recordParts holds the thirty or so small objects by which Arrow describes a
// batch, so that they cost one allocation. Each keeps its own reference count.
type recordParts struct {
	record  record
	columns [maxColumns]arrow.Array

	key, value               arrayParts[array.Binary]
	topic                    arrayParts[array.String]
	partition, timestampType arrayParts[array.Int32]
	offset                   arrayParts[array.Int64]
	timestamp                arrayParts[array.Timestamp]
}

// aligned keeps a leading reference count where 32-bit processors can update it.
type aligned[T any] struct {
	_     [0]atomic.Int64
	value T
}

type arrayParts[Array any] struct {
	dataParts
	array aligned[Array]
}

// hold moves a new array of the sealed data into the parts, and makes it the data's only owner.
func (p *arrayParts[Array]) hold(built *Array) *Array {
	p.array.value = *built
	p.data.value.Release()
	return &p.array.value
}

// dataParts assembles one array.Data: a bitmap, if there are nulls, and up to two more buffers.
type dataParts struct {
	data      aligned[array.Data]
	storage   [3]aligned[memory.Buffer]
	buffers   [3]*memory.Buffer
	added     int
	nullCount int
}

func (p *dataParts) setBitmap(mem memory.Allocator, bits []byte, nullCount int) {
	p.nullCount = nullCount
	p.setBuffer(0, mem, bits, len(bits))
}

// addBuffer hands the first used bytes of an allocation over to Arrow. A mostly
// empty allocation is swapped for a smaller one, since callers may keep batches.
func (p *dataParts) addBuffer(mem memory.Allocator, allocation []byte, used int) {
	const tolerated = 4 << 10
	if len(allocation) > 2*used+tolerated {
		smaller := mem.Allocate(max(used, 1))
		copy(smaller, allocation[:used])
		mem.Free(allocation)
		allocation = smaller
	}
	p.added++
	p.setBuffer(p.added, mem, allocation, used)
}

func (p *dataParts) setBuffer(i int, mem memory.Allocator, allocation []byte, used int) {
	buffer := &p.storage[i].value
	*buffer = *memory.NewBufferWithAllocator(allocation, mem)
	buffer.ResizeNoShrink(used)
	p.buffers[i] = buffer
}

// seal returns the data, owned by the caller. It takes over the children.
func (p *dataParts) seal(dataType arrow.DataType, rows int, children ...arrow.ArrayData) *array.Data {
	data := &p.data.value
	data.Retain()
	data.Reset(dataType, rows, p.buffers[:1+p.added], children, p.nullCount, 0)
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range children {
		child.Release()
	}
	return data
}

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

// Slice is a batch's NewSlice, but keeps what [RawHeaderKey] gives.
func Slice(batch arrow.Record, from, until int64) arrow.Record {
	part := &record{schema: batch.Schema(), rows: until - from}
	for _, column := range batch.Columns() {
		part.columns = append(part.columns, array.NewSlice(column, from, until))
	}
	if built, ok := batch.(*record); ok {
		part.rawHeaderKeys = built.rawHeaderKeys
	}
	part.Retain()
	return part
}
