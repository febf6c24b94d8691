package parquetfile

import "slices"

// writeOffsetIndex tells where the pages of a chunk that starts at offset are, and their first rows.
func (c *column) writeOffsetIndex(t *thrift, offset int64) {
	offset += c.dictionaryPage.size
	var row int64
	t.structElement(func() {
		t.list(offsetIndexLocations, thriftStruct, len(c.pages))
		for _, p := range c.pages {
			t.structElement(func() {
				t.i64(locationOffset, offset)
				t.i32(locationSize, int32(p.size))
				t.i64(locationFirstRow, row)
			})
			offset, row = offset+p.size, row+int64(p.rows)
		}
	})
}

// writeColumnIndex tells each page's bounds. It writes nothing unless all that have values have them.
func (c *column) writeColumnIndex(t *thrift) {
	lacksBounds := func(p dataPage) bool { return p.values > 0 && !p.bounds.usable() }
	if !c.bounds.usable() || slices.ContainsFunc(c.pages, lacksBounds) {
		return
	}
	list := func(id, kind byte, element func(*dataPage)) {
		t.list(id, kind, len(c.pages))
		for i := range c.pages {
			element(&c.pages[i])
		}
	}
	t.structElement(func() {
		list(columnIndexNullPages, thriftTrue, func(p *dataPage) { t.boolElement(p.values == 0) })
		list(columnIndexMinValues, thriftBinary, func(p *dataPage) { t.textElement(p.bounds.least) })
		list(columnIndexMaxValues, thriftBinary, func(p *dataPage) { t.textElement(p.bounds.greatest) })
		t.i32(columnIndexOrder, unorderedBoundaries)
		list(columnIndexNullCounts, thriftI64, func(p *dataPage) { t.intElement(int64(p.nulls)) })
	})
}
