package parquetfile

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// Compression names a codec.
type Compression string

// The codecs that Arrow v17 writes correctly.
const (
	Snappy Compression = "snappy"
	Zstd   Compression = "zstd"
	Gzip   Compression = "gzip"
)

var codecs = map[Compression]compress.Compression{
	"":     compress.Codecs.Snappy,
	Snappy: compress.Codecs.Snappy,
	Zstd:   compress.Codecs.Zstd,
	Gzip:   compress.Codecs.Gzip,
}

func writerProperties(stored *arrow.Schema, compression Compression) (*parquet.WriterProperties, error) {
	codec, ok := codecs[compression]
	if !ok {
		return nil, fmt.Errorf("unknown compression %q: use snappy, zstd or gzip", compression)
	}
	leaves, err := pqarrow.ToParquet(stored, parquet.NewWriterProperties(), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}

	props := []parquet.WriterProperty{
		parquet.WithCompression(codec),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithDictionaryPageSizeLimit(pageBytes),
		parquet.WithMaxRowGroupLength(math.MaxInt64),             // Row groups end by bytes.
		parquet.WithRootRepetition(parquet.Repetitions.Required), // Some readers refuse a repeated root.
	}
	// Arrow asserts that zstd is never given an empty page, as an unused dictionary
	// is. Zstd removes the repeats by itself.
	dictionaries := compression != Zstd
	for i := range leaves.NumColumns() {
		leaf := leaves.Column(i)
		props = append(props,
			parquet.WithDictionaryFor(leaf.Path(), dictionaries && likelyToRepeat(leaf)),
			parquet.WithStatsFor(leaf.Path(), true))
	}
	// These come last because a name with a dot can share a nested field's path.
	for i := range leaves.NumColumns() {
		if leaf := leaves.Column(i); !hasSoundStatistics(leaf) {
			props = append(props, parquet.WithStatsFor(leaf.Path(), false))
		}
	}
	return parquet.NewWriterProperties(props...), nil
}

// likelyToRepeat picks the columns worth a dictionary. For payloads, offsets
// and timestamps it would be built only to be abandoned.
func likelyToRepeat(leaf *schema.Column) bool {
	if path := leaf.Path(); path == "key" || path == "value" {
		return false
	}
	return leaf.PhysicalType() == parquet.Types.Int32 || leaf.LogicalType().Equals(schema.StringLogicalType{})
}

// hasSoundStatistics admits signed integers, dates and times outside lists.
// Arrow's bounds for byte arrays point into the caller's buffers and miss empty
// strings, those for unsigned columns can be reversed, and those inside lists
// can skip a batch. Bounds for floats leave out NaN, which SQL engines sort last.
func hasSoundStatistics(leaf *schema.Column) bool {
	physical := leaf.PhysicalType()
	return (physical == parquet.Types.Int32 || physical == parquet.Types.Int64) &&
		leaf.SortOrder() == schema.SortSIGNED && leaf.MaxRepetitionLevel() == 0
}
