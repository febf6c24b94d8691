package lake

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// hiveShape is a layout applied to a schema.
type hiveShape struct {
	keys   []keyColumn
	routes [][]int
	warn   func(string)
	// usual is the form of the files, except in the folders that cannot hold their value.
	usual *Form
	spelt func() (*Form, error)
}

func (s *hiveShape) Add(files *FileSet, record arrow.Record) (filled bool, err error) {
	filled, err = files.Put(s, record, nil)
	for _, key := range s.keys {
		if key.unplaced {
			s.warn(fmt.Sprintf("some rows go to %s=%s, as %v is not a time in the years 1 to 9999", key.Name, nullFolder, key.Path))
		}
	}
	return filled, err
}

func (s *hiveShape) Bind(record arrow.Record) bool {
	for i := range s.keys {
		s.keys[i].bind(record, s.routes[i])
	}
	return len(s.keys) > 0
}

func (s *hiveShape) AppendIdentity(identity []byte, row int) []byte {
	for i := range s.keys {
		identity = s.keys[i].appendIdentity(identity, row)
	}
	return identity
}

func (s *hiveShape) FolderAt(row int) (f Folder, err error) {
	f = Folder{Form: s.usual, Hour: NoPeriod}
	var path strings.Builder
	for i := range s.keys {
		key := &s.keys[i]
		name, holdsValue := key.folder(row)
		path.WriteString(name + "/")
		if !holdsValue && len(s.routes[i]) == 1 {
			f.Form, err = s.spelt()
			s.warn(fmt.Sprintf("some rows go to %s, as no folder can be named by their text; their files have it in the column %s_text", name, key.Name))
		}
		switch {
		case key.clock != nil && key.period(row) != NoPeriod:
			f.Hour, f.IsByEventTime = key.clock.HourAfter(key.period(row)), !key.IsKafkas
		case key.clock == nil && !key.IsKafkas:
			f.Values = append(f.Values, KeyValue{key.Text, name})
		}
	}
	f.Path = path.String()
	return f, err
}
