package timetext

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// layouts gives the layout of package time for each field of Spark's (and Java's) patterns.
var layouts = map[string]string{
	"yyyy": "2006", "uuuu": "2006",
	"M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January",
	"d": "2", "dd": "02", "DDD": "002",
	"E": "Mon", "EEE": "Mon", "EEEE": "Monday",
	"H": "15", "HH": "15", "h": "3", "hh": "03", "a": "PM",
	"m": "4", "mm": "04", "s": "5", "ss": "05",
	"X": "Z07", "XX": "Z0700", "XXX": "Z07:00",
	"x": "-07", "xx": "-0700", "xxx": "-07:00", "Z": "-0700",
}

// probe differs from the reference time of layouts in every field.
var probe = time.Date(1987, time.November, 28, 9, 37, 48, 123456789, time.FixedZone("", 3*3600+1800))

// goLayout translates a pattern such as dd/MM/yyyy HH:mm.
func goLayout(pattern string, needsYear bool) (string, error) {
	var layout, printed string
	for pattern != "" {
		first := pattern[:1]
		run := pattern[:len(pattern)-len(strings.TrimLeft(pattern, first))]
		piece, isField := layouts[run]
		switch {
		case isField:
			layout, printed = layout+piece, printed+probe.Format(piece)
		case first == "S":
			if len(run) > 9 || !strings.HasSuffix(layout, "5.") && !strings.HasSuffix(layout, "5,") {
				return "", errors.New("a fraction is up to nine S, after seconds and a point or comma")
			}
			piece = strings.Repeat("0", len(run))
			layout, printed = layout+piece, printed+probe.Format("." + piece)[1:]
		case first == "'":
			quoted, _, closed := strings.Cut(pattern[1:], "'")
			if !closed {
				return "", errors.New("a quote is not closed")
			}
			layout, printed, run = layout+quoted, printed+quoted, "'"+quoted+"'"
		case first[0]|0x20-'a' < 26 || first == "%" || first == "[":
			return "", fmt.Errorf("%s is not supported; write a pattern such as yyyy-MM-dd HH:mm:ss.SSSXXX, with other letters in quotes", run)
		default:
			layout, printed, run = layout+first, printed+first, first
		}
		pattern = pattern[len(run):]
	}
	// Layouts have no quoting, so text such as "1" or "Jan" would be taken for a field.
	if probe.Format(layout) != printed {
		return "", errors.New("its fixed text could be taken for part of a date; write a pattern such as yyyy-MM-dd HH:mm:ss")
	}
	if needsYear && !strings.Contains(layout, "2006") {
		return "", errors.New("it has no year (yyyy)")
	}
	return layout, nil
}
