package iceberg

import (
	"cmp"
	"context"
	"slices"

	arrow18 "github.com/apache/arrow-go/v18/arrow"
	array18 "github.com/apache/arrow-go/v18/arrow/array"
	memory18 "github.com/apache/arrow-go/v18/arrow/memory"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/converter"
)

// fillAtOnce is about how many rows are in memory while unchanged values are filled in. Such values are large.
const fillAtOnce = 1024

// fill replaces the rows that lack unchanged values by ones that have them, in files of their own.
func (r *resolution) fill(ctx context.Context, rows rowReader) (patches []ice.DataFile, _ error) {
	chains := r.chains()
	if len(chains) == 0 {
		return nil, nil
	}
	schema, err := table.SchemaToArrowSchema(rows.table.Schema(), nil, true, false)
	if err != nil {
		return nil, err
	}
	var fillErr error
	filled := func(yield func(arrow18.RecordBatch, error) bool) {
		for rest := chains; len(rest) > 0; {
			count := 0
			for spots := 0; count < len(rest) && spots < fillAtOnce; count++ {
				spots += len(rest[count])
			}
			var batch arrow18.RecordBatch
			batch, fillErr = r.filled(ctx, rows, rest[:count])
			if fillErr != nil || !yield(batch, nil) {
				return
			}
			rest = rest[count:]
		}
	}
	for file, err := range table.WriteRecords(ctx, rows.table, schema, filled, table.WithParquetRowGroupLimit(fillAtOnce)) {
		if err != nil {
			return nil, err
		}
		patches = append(patches, file)
	}
	patches, err = asPlaced(rows.table.Metadata(), patches)
	if err := cmp.Or(fillErr, err); err != nil {
		return nil, err
	}
	var tasks []table.FileScanTask
	for _, file := range patches {
		tasks = append(tasks, table.FileScanTask{File: file})
	}
	var keys []digest
	for _, e := range r.partial {
		if !r.deleted.has(e.spot) && r.before[e.spot].file != 0 {
			keys = append(keys, e.key)
		}
	}
	for some := range slices.Chunk(keys, keysAtOnce) {
		if err := r.index.take(ctx, some, func(e event) { r.deleted.add(e.spot) }); err != nil {
			return nil, err
		}
	}
	return patches, r.index.learn(ctx, rows, tasks)
}

// chains has each row that stays and lacks values, and after it those that it may take them from, the newest first.
func (r *resolution) chains() (all [][]spot) {
	for _, e := range r.partial {
		// PostgreSQL logs a change of key once, so its delete and its insert have one place.
		if old := cmp.Or(r.departing[e.order], r.departed[e.order]); e.operation == putMoved && r.index.files[old.file] != nil {
			r.before[e.spot] = old
		}
	}
	for _, e := range r.partial {
		if r.deleted.has(e.spot) {
			continue
		}
		chain := []spot{e.spot}
		for at := r.before[e.spot]; at.file != 0 && len(chain) <= len(r.partial); at = r.before[at] {
			chain = append(chain, at)
		}
		if len(chain) > 1 {
			all = append(all, chain)
		} else {
			r.warnOfUnfilled()
		}
	}
	slices.SortFunc(all, func(a, b []spot) int { return a[len(a)-1].compare(b[len(b)-1]) })
	return all
}

func (s spot) compare(other spot) int {
	return cmp.Or(cmp.Compare(s.file, other.file), cmp.Compare(s.position, other.position))
}

func (r *resolution) warnOfUnfilled() {
	r.d.layout.Warn("some rows lack unchanged values that no earlier row of the table has; they are null, and " + converter.CDCUnchanged + " names them")
}

func (r *resolution) filled(ctx context.Context, rows rowReader, chains [][]spot) (arrow18.RecordBatch, error) {
	wanted := slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(chains...)), spot.compare))
	held := map[spot]heldRow{}
	for len(wanted) > 0 {
		count := cmp.Or(max(slices.IndexFunc(wanted, func(s spot) bool { return s.file != wanted[0].file }), 0), len(wanted))
		if err := rows.fetch(ctx, r.index.files[wanted[0].file], wanted[:count], held); err != nil {
			return nil, err
		}
		wanted = wanted[count:]
	}
	fields := rows.table.Schema().Fields()
	listAt := slices.IndexFunc(fields, func(field ice.NestedField) bool { return field.ID == rows.unchanged })
	// giver is the newest row of a chain that has a column's value.
	giver := func(chain []spot, column int) (heldRow, bool) {
		for _, s := range chain {
			if !slices.ContainsFunc(namesIn(held[s], listAt), func(name string) bool { return rows.idsByName[name] == fields[column].ID }) {
				return held[s], true
			}
		}
		return held[chain[0]], false
	}
	copied, err := copyRows(len(fields), len(chains), func(row, column int) heldRow {
		from, _ := giver(chains[row], column)
		return from
	})
	if err != nil {
		return nil, err
	}
	lacking, _ := array18.NewBuilder(memory18.DefaultAllocator, copied[listAt].DataType()).(*array18.ListBuilder)
	for _, chain := range chains {
		names := slices.DeleteFunc(namesIn(held[chain[0]], listAt), func(name string) bool {
			column := slices.IndexFunc(fields, func(field ice.NestedField) bool { return field.ID == rows.idsByName[name] })
			if column < 0 { // The job leaves it out.
				return true
			}
			_, isFilled := giver(chain, column)
			return isFilled
		})
		lacking.Append(len(names) > 0)
		for _, name := range names {
			lacking.ValueBuilder().(*array18.StringBuilder).Append(name)
			r.warnOfUnfilled()
		}
	}
	copied[listAt] = lacking.NewArray()
	described := make([]arrow18.Field, len(fields))
	for i, field := range fields {
		described[i] = arrow18.Field{Name: field.Name, Type: copied[i].DataType(), Nullable: !field.Required}
	}
	return array18.NewRecordBatch(arrow18.NewSchema(described, nil), copied, int64(len(chains))), nil
}

func namesIn(held heldRow, column int) (names []string) {
	list, _ := held.columns[column].(*array18.List)
	for at, until := list.ValueOffsets(int(held.row)); at < until && list.IsValid(int(held.row)); at++ {
		names = append(names, list.ListValues().ValueStr(int(at)))
	}
	return names
}
