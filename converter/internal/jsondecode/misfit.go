package jsondecode

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const maxQuoted = 60

var (
	zeroDate   = regexp.MustCompile(`^"0000-00-00[ T0:.Z]*"$`)
	hexText    = regexp.MustCompile(`^"(?:[[:xdigit:]]{2})+"$`)
	base64Text = regexp.MustCompile(`^"(?:[\w+/]{4})*(?:[\w+/]{2}==|[\w+/]{3}=|[\w+/]{4})"$`)
)

// misfit explains why a value, as it was written, cannot go into n.
func misfit(n *node, written []byte, cause error) error {
	if isNumber := written[0] == '-' || written[0] >= '0' && written[0] <= '9'; isNumber {
		return n.column.TooNarrow(describeMisfit(n, written, cause))
	}
	return describeMisfit(n, written, cause)
}

func describeMisfit(n *node, written []byte, cause error) error {
	var what string
	switch written[0] {
	case '{':
		what = "an object"
	case '[':
		what, cause = "an array", errWrongKind
	case '"':
		what = shortened("%.*q", contentOf(written))
	default:
		what = shortened("%.*s", written)
	}
	plain, advice := "cannot read the value as "+n.typeName(), n.advice(written, cause)
	if errors.Is(cause, errWrongKind) {
		return discreet.Or(fmt.Errorf("cannot read %s as %s%s", what, n.typeName(), advice), plain)
	}
	if why := discreet.Text(cause, ""); why != "" {
		plain += ": " + why
	}
	return discreet.Or(fmt.Errorf("cannot read %s as %s: %w%s", what, n.typeName(), cause, advice), plain)
}

func shortened(format string, text []byte) string {
	if utf8.RuneCount(text) > maxQuoted {
		format += "..."
	}
	return fmt.Sprintf(format, maxQuoted, text)
}

func contentOf(quoted []byte) []byte {
	var s jsonscan.Scanner
	_, _ = s.Load(quoted) // It has been read before.
	content, _, _ := s.String(0)
	return content
}

// advice names the DDL that would read a value.
func (n *node) advice(written []byte, cause error) string {
	switch id := n.column.ID; {
	case string(written) == `""` || zeroDate.Match(written):
		return fmt.Sprintf("; NULL IF '%s' after the type reads it as null", bytes.Trim(written, `"`))
	case arrow.IsNested(id) && (bytes.HasPrefix(written, []byte(`"{`)) || bytes.HasPrefix(written, []byte(`"[`))):
		return "; JSON inside a string needs FORMAT 'json' after STRUCT<...>, ARRAY<...> or MAP<...>"
	case errors.Is(cause, errWrongSize) && hexText.Match(written):
		return "; hex needs FORMAT 'hex' after the type"
	case arrow.IsDecimal(id) && errors.Is(cause, errWrongKind) && base64Text.Match(written):
		return "; Kafka Connect's decimals need FORMAT 'base64' after the type"
	case arrow.IsDecimal(id) && errors.Is(cause, jsonscan.ErrInexact):
		return "; TRUNCATE after the type drops them"
	}
	return ""
}
