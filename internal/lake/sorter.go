package lake

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// Shape puts batches of one schema into files. It serves one batch at a time.
type Shape interface {
	// Add borrows a batch, and reports whether it has filled a file.
	Add(*FileSet, arrow.Record) (filled bool, err error)
}

// Sorter tells the folders of the rows of one batch at a time.
type Sorter interface {
	// Bind reports false if all rows go to one folder.
	Bind(arrow.Record) bool
	// AppendIdentity adds what tells the row's folder from all others.
	AppendIdentity(identity []byte, row int) []byte
	FolderAt(row int) (Folder, error)
}

// Folder is where some rows go.
type Folder struct {
	Path string
	Form *Form
	// Hour is when the folder's time ends on its clock, in hours since 1970, or [NoPeriod].
	Hour int64
	// IsByEventTime says that rows may come days after that.
	IsByEventTime bool
	// Values has the folder's value of each key that is not a time.
	Values []KeyValue
}

// KeyValue is one level of a folder.
type KeyValue struct{ Key, Value string }

// Form is what a file has of a batch.
type Form struct {
	Format *parquetfile.Format
	// Stored is the indexes of the columns.
	Stored []int
	// RowGroupBytes may be 0.
	RowGroupBytes int64
}

func (f *Form) columns(record arrow.Record) []arrow.Array {
	stored := make([]arrow.Array, len(f.Stored))
	for i, column := range f.Stored {
		stored[i] = record.Column(column)
	}
	return stored
}

// Spot is where a row has been written.
type Spot struct {
	// File is a [File.Serial].
	File     int32
	Position int64
}

// stretch is the rows [from, until) of a batch, which share an identity.
type stretch struct {
	identity    string
	from, until int
}

// stretchesOf cuts a batch wherever the folder changes.
func stretchesOf(sorter Sorter, record arrow.Record) (all []stretch) {
	rows := int(record.NumRows())
	if !sorter.Bind(record) {
		return []stretch{{until: rows}}
	}
	identities := map[string]string{}
	var last, identity []byte
	for row := range rows {
		last, identity = identity, sorter.AppendIdentity(last[:0], row)
		if !bytes.Equal(identity, last) {
			known, isKnown := identities[string(identity)]
			if !isKnown {
				known = string(identity)
				identities[known] = known
			}
			all = append(all, stretch{identity: known, from: row})
		}
		all[len(all)-1].until = row + 1
	}
	return all
}

// gather gives an order of the rows in which each folder's are together, or nil if that is not worth a copy.
func gather(stretches []stretch) (order []int32) {
	const worthwhile = 4 // stretches for each folder
	byFolder := map[string][]stretch{}
	var identities []string
	for _, s := range stretches {
		if byFolder[s.identity] == nil {
			identities = append(identities, s.identity)
		}
		byFolder[s.identity] = append(byFolder[s.identity], s)
	}
	if len(stretches) < worthwhile*len(identities) {
		return nil
	}
	for _, identity := range identities {
		for _, s := range byFolder[identity] {
			for row := s.from; row < s.until; row++ {
				order = append(order, int32(row))
			}
		}
	}
	return order
}
