package parquetfile

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// FieldIDKey is the field metadata that gives an ID, as Arrow's own writers take it.
const FieldIDKey = "PARQUET:field_id"

// maxFieldID stays clear of the IDs that Iceberg reserves.
const maxFieldID = 1 << 30

// fieldIDs is those that a schema's fields have taken.
type fieldIDs map[int32]bool

// take gives a field the ID in its metadata, or else one made from its path. So files
// agree on it whatever other fields they have, unless two paths have one checksum.
func (taken fieldIDs) take(field arrow.Field, path []string) int32 {
	text, _ := field.Metadata.GetValue(FieldIDKey)
	if given, err := strconv.ParseInt(text, 10, 32); err == nil && given > 0 {
		return int32(given)
	}
	id := int32(crc32.ChecksumIEEE([]byte(strings.Join(path, "\x00")))%maxFieldID) + 1
	for taken[id] {
		id++
	}
	taken[id] = true
	return id
}
