package protobuf

import (
	"bytes"
	"slices"

	"github.com/karrow-go/karrow/internal/typed"
)

// fewEntries is the size up to which comparing all pairs of keys beats sorting them.
const fewEntries = 8

// finishMap ends a map's row. Of entries with the same key, the last is kept.
func (m *message) finishMap(f *field, record []byte) error {
	keys, values := f.column.Children[0], f.column.Children[1]
	first := keys.Len() - f.count
	if kept := m.binding.withoutDuplicates(keys, first); kept != nil {
		keys.Truncate(first)
		values.Truncate(first)
		for _, row := range kept {
			entry := f.entries[row-first]
			if err := f.message.merge(record[:entry.until], entry.from); err != nil {
				return err
			}
			if err := f.message.finish(record); err != nil {
				return err
			}
		}
	}
	f.column.EndList()
	f.count, f.entries = 0, f.entries[:0]
	return nil
}

// withoutDuplicates returns the rows from first on that no later row repeats, or
// nil if that is all of them.
func (b *Binding) withoutDuplicates(keys *typed.Column, first int) []int {
	count := keys.Len() - first
	if count <= fewEntries && !hasDuplicate(keys, first) {
		return nil
	}
	rows := b.order[:0]
	for row := keys.Len() - 1; row >= first; row-- {
		rows = append(rows, row)
	}
	b.order = rows
	slices.SortFunc(rows, func(x, y int) int {
		if order := bytes.Compare(keyAt(keys, x), keyAt(keys, y)); order != 0 {
			return order
		}
		return y - x
	})
	rows = slices.CompactFunc(rows, func(x, y int) bool { return bytes.Equal(keyAt(keys, x), keyAt(keys, y)) })
	if len(rows) == count {
		return nil
	}
	slices.Sort(rows)
	return rows
}

func hasDuplicate(keys *typed.Column, first int) bool {
	for row := first + 1; row < keys.Len(); row++ {
		key := keyAt(keys, row)
		for earlier := first; earlier < row; earlier++ {
			if bytes.Equal(key, keyAt(keys, earlier)) {
				return true
			}
		}
	}
	return false
}

func keyAt(keys *typed.Column, row int) []byte {
	if keys.Width > 0 {
		return keys.FixedAt(row)
	}
	return keys.BytesAt(row)
}
