package iceberg

import (
	"slices"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/internal/lake"
)

// boundRunes is how much of a text its bounds keep, as in Iceberg's default.
const boundRunes = 16

func newEntry(spec ice.PartitionSpec, schema *ice.Schema, content ice.ManifestEntryContent, file lake.File, partition map[int]any) (*ice.DataFileBuilder, error) {
	logicalTypes := map[int]string{}
	for _, field := range spec.PartitionType(schema).FieldList {
		switch field.Type.(type) {
		case ice.DateType:
			logicalTypes[field.ID] = "date"
		case ice.TimeType:
			logicalTypes[field.ID] = "time-micros"
		case ice.TimestampType, ice.TimestampTzType:
			logicalTypes[field.ID] = "timestamp-micros"
		case ice.DecimalType:
			logicalTypes[field.ID] = "decimal"
		}
	}
	return ice.NewDataFileBuilder(spec, content, file.Staged, ice.ParquetFile, partition, logicalTypes, nil, file.Rows, file.Bytes)
}

// asPlaced corrects the entries of files that the library has written for a staged table: see [placing].
func asPlaced(staged table.Metadata, files []ice.DataFile) (placed []ice.DataFile, _ error) {
	for _, file := range files {
		at := lake.File{Staged: placeIn(dataFolder(staged), file.FilePath()), Rows: file.Count(), Bytes: file.FileSizeBytes()}
		entry, err := newEntry(*staged.PartitionSpecByID(int(file.SpecID())), staged.CurrentSchema(), file.ContentType(), at, file.Partition())
		if err != nil {
			return nil, err
		}
		entry.ColumnSizes(file.ColumnSizes()).ValueCounts(file.ValueCounts()).NullValueCounts(file.NullValueCounts()).NaNValueCounts(file.NaNValueCounts())
		entry.LowerBoundValues(file.LowerBoundValues()).UpperBoundValues(file.UpperBoundValues()).SplitOffsets(file.SplitOffsets())
		if first := file.FirstRowID(); first != nil {
			entry.FirstRowID(*first)
		}
		placed = append(placed, entry.Build())
	}
	return placed, nil
}

// describe gives a file its entry in a manifest.
func describe(spec ice.PartitionSpec, schema *ice.Schema, content ice.ManifestEntryContent, file lake.File, partition map[int]any) (ice.DataFile, error) {
	entry, err := newEntry(spec, schema, content, file, partition)
	if err != nil {
		return nil, err
	}
	runes := boundRunes
	if content == ice.EntryContentPosDeletes { // Readers pick these by the paths that they name.
		schema, runes = ice.PositionalDeleteSchema, 128
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, column := range file.Metrics.Columns {
		id := int(column.FieldID)
		sizes[id] = column.Bytes
		if column.InList {
			continue
		}
		values[id], nulls[id] = column.Values, column.Nulls
		t, _ := schema.FindTypeByID(id)
		if isFloat := t == ice.PrimitiveTypes.Float32 || t == ice.PrimitiveTypes.Float64; isFloat && !column.HasNaN() {
			nans[id] = 0
		}
		least, greatest, ok := column.Bounds()
		switch t.(type) {
		case ice.StringType:
			least, greatest = prefixOf(least, runes), ceilingOf(greatest, runes)
		case ice.DecimalType:
			least, greatest = shortest(least), shortest(greatest)
		}
		if ok && greatest != nil {
			lower[id], upper[id] = least, greatest
		}
	}
	entry.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).LowerBoundValues(lower).UpperBoundValues(upper)
	return entry.SplitOffsets(file.Metrics.RowGroups).Build(), nil
}

// prefixOf also ends before a character that the writer has cut in two.
func prefixOf(text []byte, runes int) []byte {
	end := 0
	for ; runes > 0 && end < min(len(text), 128) && utf8.FullRune(text[end:]); runes-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// ceilingOf is a short text that is not below any that starts as this one does, or nil.
func ceilingOf(text []byte, runes int) []byte {
	prefix := prefixOf(text, runes)
	if len(prefix) == len(text) && len(text) <= 128 {
		return text
	}
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(slices.Clip(prefix), last+1)
		}
	}
	return nil
}

// shortest takes the bytes off a number that only repeat its sign.
func shortest(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}
