package lake

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// Shape is a layout applied to a schema. It serves one batch at a time.
type Shape struct {
	keys   []keyColumn
	routes [][]int
	warn   func(string)
	// usual is the form of the files, except in the folders that cannot hold their value.
	usual *form
	spelt func() (*form, error)
}

// form is what a file has of a batch.
type form struct {
	format *parquetfile.Format
	stored []int
}

func (f *form) columns(record arrow.Record) []arrow.Array {
	stored := make([]arrow.Array, len(f.stored))
	for i, column := range f.stored {
		stored[i] = record.Column(column)
	}
	return stored
}

// folder is where some rows go.
type folder struct {
	path string
	form *form
	// names has an entry for each key.
	names []string
	// hour is when the folder's time ends on its clock, in hours since 1970, or noPeriod.
	hour int64
}

// stretch is the rows [from, until) of a batch, which share an identity.
type stretch struct {
	identity    string
	from, until int
}

// stretches cuts a batch wherever the folder changes.
func (s *Shape) stretches(record arrow.Record) (all []stretch) {
	rows := int(record.NumRows())
	if len(s.keys) == 0 {
		return []stretch{{until: rows}}
	}
	for i := range s.keys {
		s.keys[i].bind(record, s.routes[i])
	}
	identities := map[string]string{}
	var last, identity []byte
	for row := range rows {
		last, identity = identity, last[:0]
		for i := range s.keys {
			identity = s.keys[i].appendIdentity(identity, row)
		}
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
	for _, key := range s.keys {
		if key.unplaced {
			s.warn(fmt.Sprintf("some rows go to %s=%s, as %v is not a time in the years 1 to 9999", key.Name, nullFolder, key.Path))
		}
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

// folderAt describes the folder of a row in the batch that was last cut.
func (s *Shape) folderAt(row int) (f folder, err error) {
	f = folder{form: s.usual, hour: noPeriod}
	for i := range s.keys {
		key := &s.keys[i]
		name, holdsValue := key.folder(row)
		f.names = append(f.names, name)
		if !holdsValue && len(s.routes[i]) == 1 {
			f.form, err = s.spelt()
			s.warn(fmt.Sprintf("some rows go to %s, as no folder can be named by their text; their files have it in the column %s_text", name, key.Name))
		}
		if key.clock != nil && key.period(row) != noPeriod {
			f.hour = key.clock.HourAfter(key.period(row))
		}
	}
	f.path = strings.Join(append(slices.Clone(f.names), ""), "/")
	return f, err
}
