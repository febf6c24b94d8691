package iceberg

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// shape puts batches into the table's partitions: the [lake.Shape] and its [lake.Sorter].
type shape struct {
	*form
	files   lake.Form
	fields  []*partitioner
	warn    func(string)
	upserts *keying // nil for appends
	// ledger is that of the batch in hand.
	ledger *ledger
}

// ledger is what a commit needs to know of its files.
type ledger struct {
	form *form
	// partitions is by the folders' identities.
	partitions map[string]map[int]any
	changes
}

// Suit implements [lake.Table].
func (d *destination) Suit(layout *lake.Layout, convert *converter.Options) (lake.Job, error) {
	d.layout = layout
	switch {
	case d.setup.KeepCommits != 0:
		return nil, invalid.Errorf("a table has no log to prune: its own properties say how many snapshots it keeps")
	case layout.Clock() != nil && layout.Zone.String() != "UTC":
		return nil, invalid.Errorf("%w: Iceberg counts days and hours in UTC, and not in %v", lake.ErrFolderKey, layout.Zone)
	case !d.Table.upserts():
		return nil, d.check()
	}
	var err error
	d.upserts, err = newUpserts(d, convert)
	if err != nil {
		return nil, err
	}
	return lake.Job{"upsert": d.upserts.String()}, d.check()
}

// Shape implements [lake.Table].
func (d *destination) Shape(batches *arrow.Schema) (lake.Shape, error) {
	var meta table.Metadata
	if d.table != nil {
		meta = d.table.Metadata()
	}
	f, err := d.fit(meta, batches)
	if err != nil {
		return nil, err
	}
	s := &shape{form: f, warn: d.layout.Warn}
	stored := arrow.NewSchema(f.root.stored.Type.(*arrow.StructType).Fields(), nil)
	s.files.Format, err = parquetfile.NewFormat(stored, d.layout.Compression)
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	s.files.Format.Measure()
	for i := range stored.NumFields() {
		s.files.Stored = append(s.files.Stored, i)
	}
	for _, field := range f.spec.Fields() {
		source, _ := f.schema.FindTypeByID(field.SourceID())
		s.fields = append(s.fields, &partitioner{PartitionField: field, source: source})
	}
	if d.upserts != nil {
		s.upserts, err = d.upserts.keyingOf(f)
		s.files.RowGroupBytes = upsertRowGroupBytes
	}
	return s, err
}

// Add implements [lake.Shape].
func (s *shape) Add(files *lake.FileSet, record arrow.Record) (filled bool, err error) {
	if files.Ledger == nil {
		files.Ledger = &ledger{form: s.form, partitions: map[string]map[int]any{}}
	}
	s.ledger, _ = files.Ledger.(*ledger)
	if len(s.root.children) == 0 {
		return false, invalid.Errorf("the table would have no columns, as no record has shown a type")
	}
	whole := array.RecordToStructArray(record)
	defer whole.Release()
	data, err := s.root.convert(whole.Data(), s.warn)
	if err != nil {
		return false, err
	}
	defer data.Release()
	rows := array.NewStructData(data)
	defer rows.Release()
	if s.upserts != nil {
		return s.upsert(files, record, rows)
	}
	return s.put(files, rows, nil)
}

func (s *shape) put(files *lake.FileSet, rows *array.Struct, spots []lake.Spot) (filled bool, err error) {
	if err := s.root.checkRequired(rows); err != nil || rows.Len() == 0 {
		return false, err
	}
	record := array.RecordFromStructArray(rows, nil)
	defer record.Release()
	return files.Put(s, record, spots)
}

// Bind implements [lake.Sorter].
func (s *shape) Bind(record arrow.Record) bool {
	for _, field := range s.fields {
		field.cells = cells{}
		for i := 0; i < len(s.root.children) && len(field.cells.levels) == 0; i++ {
			field.cells = s.root.children[i].cellsOf(record.Column(i), field.SourceID())
		}
	}
	return len(s.fields) > 0
}

// AppendIdentity implements [lake.Sorter].
func (s *shape) AppendIdentity(identity []byte, row int) []byte {
	for _, field := range s.fields {
		identity = field.appendIdentity(identity, row)
	}
	return identity
}

// FolderAt implements [lake.Sorter].
func (s *shape) FolderAt(row int) (lake.Folder, error) {
	folder, values := lake.Folder{Form: &s.files, Hour: lake.NoPeriod}, map[int]any{}
	for _, field := range s.fields {
		values[field.FieldID] = field.valueAt(row)
		if value, isSet := field.cells.at(row); isSet && field.hours() > 0 {
			name, _ := s.schema.FindColumnName(field.SourceID())
			folder.Hour, folder.IsByEventTime = (field.period(value)+1)*field.hours(), strings.TrimPrefix(name, columns.FlatPrefix) != columns.Timestamp
		} else if field.hours() == 0 && field.Transform.ResultType(field.source) != ice.PrimitiveTypes.Date {
			folder.Values = append(folder.Values, lake.KeyValue{Key: field.Name, Value: fmt.Sprint(values[field.FieldID])})
		}
	}
	s.ledger.partitions[string(s.AppendIdentity(nil, row))] = values
	return folder, nil
}
