package offsetrange

import (
	"encoding/base64"
	"fmt"

	"github.com/karrow-go/karrow/internal/base/offsetset"
)

// Subset is the offsets of the records that a plan has chosen from a [Range], such as
// the latest of each key. The zero value leaves the range whole.
type Subset offsetset.Set

// IsZero reports whether the range is whole.
func (s Subset) IsZero() bool { return s == Subset{} }

// Count counts the chosen offsets in [from, until). It is 0 for the zero value.
func (s Subset) Count(from, until int64) int64 { return offsetset.Set(s).Count(from, until) }

// MarshalText gives an opaque form, of a few bytes for each run of offsets.
func (s Subset) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, offsetset.Set(s).Encode()), nil
}

// UnmarshalText undoes [Subset.MarshalText].
func (s *Subset) UnmarshalText(text []byte) error {
	var set offsetset.Set
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		set, err = offsetset.Decode(data)
	}
	if err != nil {
		return fmt.Errorf("a range's subset of offsets is damaged: %w", err)
	}
	*s = Subset(set)
	return nil
}

func (s Subset) cut(at int64) (before, after Subset) {
	head, tail := offsetset.Set(s).Cut(at)
	return Subset(head), Subset(tail)
}
