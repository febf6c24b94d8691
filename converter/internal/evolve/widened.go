package evolve

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/widening"
)

// Widened is a known type, which may be nil, with room for the writers' numbers if the context allows that.
func Widened(ctx context.Context, known arrow.DataType, writers []arrow.Field) arrow.DataType {
	if known == nil || !widening.Allowed(ctx) {
		return known
	}
	column := typed.Of(known)
	for _, writer := range writers {
		column = widened(column, writer)
	}
	return column.Type
}

func widened(column, from arrow.Field) arrow.Field {
	if common := widening.Common(column, from); common != nil {
		column.Type = common
		return column
	}
	if column.Type.ID() != from.Type.ID() || IsUnion(column.Type) || IsUnion(from.Type) {
		return column
	}
	switch t := column.Type.(type) {
	case *arrow.StructType:
		fields, written := t.Fields(), from.Type.(*arrow.StructType).Fields()
		for i, match := range (merger{}).match(written, fields, false) {
			if match >= 0 {
				fields[match] = widened(fields[match], written[i])
			}
		}
		column.Type = arrow.StructOf(fields...)
	case *arrow.MapType:
		column.Type = typed.MapOf(t.KeyField(), widened(t.ItemField(), from.Type.(*arrow.MapType).ItemField())).Type
	case *arrow.ListType:
		column.Type = arrow.ListOfField(widened(t.ElemField(), from.Type.(*arrow.ListType).ElemField()))
	}
	return column
}
