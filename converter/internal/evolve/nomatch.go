package evolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// NoMatch is the warning for a declared struct that has none of a writer's fields, and else "".
func NoMatch(declared arrow.DataType, written []arrow.Field) string {
	columns, isStruct := declared.(*arrow.StructType)
	if !isStruct || len(written) == 0 || slices.Max(Match(written, columns.Fields())) >= 0 {
		return ""
	}
	return fmt.Sprintf("a record has none of the schema's fields, so its row holds nothing of it schema=%q record=%q",
		someNames(columns.Fields()), someNames(written))
}

func someNames(fields []arrow.Field) string {
	const most = 20
	var names []string
	for _, field := range fields[:min(len(fields), most)] {
		names = append(names, typed.Source(field))
	}
	return strings.Join(names, ", ")
}
