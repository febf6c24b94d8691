package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/parquet/metadata"
)

const (
	magic        = "PAR1"
	trailerBytes = 4 + len(magic) // the footer's length, then the magic
)

// writeFooter corrects and writes the footer found at the end of tail. Arrow
// can end a row group only by opening another, so the last is always empty;
// and it claims that every column has no distinct values.
func writeFooter(out io.Writer, tail []byte, rows int64) error {
	if len(tail) < trailerBytes || !bytes.HasSuffix(tail, []byte(magic)) {
		return errors.New("the footer is missing")
	}
	end := len(tail) - trailerBytes
	footer, err := metadata.NewFileMetaData(tail[end-int(binary.LittleEndian.Uint32(tail[end:])):end], nil)
	if err != nil {
		return err
	}

	footer.RowGroups = footer.RowGroups[:len(footer.RowGroups)-1]
	var listed int64
	for _, group := range footer.RowGroups {
		listed += group.NumRows
		for _, column := range group.Columns {
			if stats := column.MetaData.Statistics; stats != nil {
				stats.DistinctCount = nil
			}
		}
	}
	if listed != rows {
		return fmt.Errorf("the footer lists %d of %d rows", listed, rows)
	}

	var corrected bytes.Buffer
	if _, err := footer.WriteTo(&corrected, nil); err != nil {
		return err
	}
	length := uint32(corrected.Len()) // It is shorter than the footer whose length fitted.
	_, err = out.Write(append(binary.LittleEndian.AppendUint32(corrected.Bytes(), length), magic...))
	return err
}
