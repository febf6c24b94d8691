package parquetfile

// Metrics is what a table keeps of a file, so that readers can pass over it.
type Metrics struct {
	Columns []ColumnMetrics
	// RowGroups has the offset of each.
	RowGroups []int64
}

// ColumnMetrics is of a field without children.
type ColumnMetrics struct {
	FieldID int32
	// InList says that the counts are not of rows.
	InList               bool
	Values, Nulls, Bytes int64
	bounds               bounds
}

// Bounds are as Parquet stores values. Text of over 128 bytes is cut, so that the greatest is
// then too low. There are none for bytes, without values, or with a NaN.
func (m ColumnMetrics) Bounds() (least, greatest []byte, ok bool) {
	return []byte(m.bounds.least), []byte(m.bounds.greatest), m.bounds.known && !m.bounds.spoilt
}

// HasNaN is false within lists, where nobody has looked.
func (m ColumnMetrics) HasNaN() bool { return m.bounds.spoilt }

// Measure has the writers of this format keep [Metrics].
func (f *Format) Measure() { f.measures = true }

// Metrics covers the row groups that have ended. It is nil unless the format measures.
func (w *Writer) Metrics() *Metrics { return w.metrics }

func (m *Metrics) add(leaf int, c *column) {
	if m == nil {
		return
	}
	if leaf == len(m.Columns) {
		m.Columns = append(m.Columns, ColumnMetrics{FieldID: c.fieldID, InList: c.maxRepetition > 0})
	}
	sum := &m.Columns[leaf]
	sum.Values, sum.Nulls, sum.Bytes = sum.Values+c.levelCount, sum.Nulls+c.nulls, sum.Bytes+c.sealed.stored
	sum.bounds.cover(c.order, c.bounds)
}
