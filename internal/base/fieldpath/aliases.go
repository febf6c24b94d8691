package fieldpath

import (
	"encoding/json"

	"github.com/apache/arrow/go/v17/arrow"
)

// AliasesKey is the field metadata that lists a field's former names, in JSON. It is stored with types.
const AliasesKey = "karrow.aliases"

// Aliases lists the names that a field had in earlier versions of its schema.
func Aliases(field arrow.Field) (names []string) {
	text, ok := field.Metadata.GetValue(AliasesKey)
	if !ok || json.Unmarshal([]byte(text), &names) != nil {
		return nil
	}
	return names
}

// MatchingPrefix starts the keys of field metadata that only help to find a writer's values for a
// column. Types that were stored without them are still the same types.
const MatchingPrefix = "karrow.match."
