package logical

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/timetext"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var errNoSuchTime = discreet.New("there is no such date or time")

// Writer appends the values of one logical type to one column. Like the column, it serves one call at a time.
type Writer struct {
	definition
	of      Type
	column  *typed.Column
	time    *timetext.Reader // nil for numbers and text
	numbers *Decimals
	// quotes says that the column is JSON text, as it is where versions of a schema conflict.
	quotes  bool
	scratch []byte
}

// WriterTo returns nil if the column is one for the carrier, or for neither. So a column
// that was stored as the carrier's type goes on as it was.
func (t Type) WriterTo(column *typed.Column) *Writer {
	w := &Writer{definition: definitions[t.Name], of: t, column: column, quotes: typed.Format(column.Field) == typed.JSONFormat}
	isText := column.ID == arrow.STRING
	isNumber := arrow.IsInteger(column.ID) || arrow.IsFloating(column.ID) || arrow.IsDecimal(column.ID)
	switch {
	case w.carrier == 0:
		return nil
	case w.natural == nil && (isNumber || isText):
		w.numbers = NewDecimals(column)
		return w
	case w.natural == nil:
		return nil
	case isText && w.carrier != Text:
		return w
	case !timetext.IsTemporal(column.ID) || isClock(column.ID) != isClock(w.natural.ID()):
		return nil
	}
	// The writer's schema says how values are written, so a declared FORMAT does not.
	w.time, _ = timetext.New(typed.With(column.Field, typed.FormatKey, ""))
	if w.time == nil {
		return nil
	}
	return w
}

func isClock(id arrow.Type) bool { return id == arrow.TIME32 || id == arrow.TIME64 }

// Integer appends a value whose carrier is [Integer].
func (w *Writer) Integer(count int64) error {
	isInfinite := timetext.IsInfinite(count) && w.natural.ID() == arrow.TIMESTAMP
	if isInfinite {
		return w.infinite(count < 0)
	}
	if w.unit == day {
		switch count { // what versions of Debezium write for PostgreSQL's infinite dates, mostly by overflow
		case 2146033979, -2147472692, -622191234:
			return w.infinite(false)
		case -2147472691, -622191233, -625821272:
			return w.infinite(true)
		}
		if count < math.MinInt32 || count > math.MaxInt32 {
			return errNoSuchTime
		}
		return w.since(count*int64(day/time.Second), 0)
	}
	perSecond := int64(time.Second / w.unit)
	seconds, ticks := count/perSecond, count%perSecond
	if ticks < 0 {
		seconds, ticks = seconds-1, ticks+perSecond
	}
	return w.since(seconds, ticks*int64(w.unit))
}

func (w *Writer) infinite(negative bool) error {
	switch {
	case w.time != nil:
		w.column.AppendInt(w.time.Infinite(negative))
	case negative:
		w.appendString([]byte("-infinity"))
	default:
		w.appendString([]byte("infinity"))
	}
	return nil
}

func (w *Writer) appendString(text []byte) {
	if w.quotes {
		w.column.EndBytes(append(append(append(w.column.Bytes(), '"'), text...), '"'))
	} else {
		w.column.AppendBytes(text)
	}
}

// since appends a time since 1970, or since midnight.
func (w *Writer) since(seconds, nanos int64) error {
	if w.time == nil {
		w.scratch = w.appendText(w.scratch[:0], seconds, nanos)
		w.appendString(w.scratch)
		return nil
	}
	value, err := w.time.Fit(seconds, nanos)
	w.column.AppendInt(value)
	return err
}

// appendText spells a time of day as a span, since MySQL's may be negative or longer than a day.
func (w *Writer) appendText(text []byte, seconds, nanos int64) []byte {
	at := time.Unix(seconds, nanos).UTC()
	switch t := w.natural.(type) {
	case *arrow.Date32Type:
		return at.AppendFormat(text, time.DateOnly)
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return at.AppendFormat(text, time.RFC3339Nano)
		}
		return at.AppendFormat(text, "2006-01-02T15:04:05.999999999")
	}
	if seconds < 0 {
		text, at = append(text, '-'), time.Unix(-seconds, -nanos).UTC()
	}
	return at.AppendFormat(fmt.Appendf(text, "%02d", at.Unix()/3600), ":04:05.999999999")
}

// Bytes appends a value whose carrier is [Bytes] or [Text].
func (w *Writer) Bytes(value []byte) error {
	switch {
	case w.carrier == Text:
		ticks, err := w.time.Read(value)
		w.column.AppendInt(ticks)
		return err
	case w.of.Name == bitsName: // which are little-endian, and have no sign
		w.scratch = append(append(w.scratch[:0], value...), 0)
		slices.Reverse(w.scratch)
		return w.numbers.Append(w.scratch, 0)
	}
	return w.numbers.Append(value, w.of.Scale)
}

// Parts holds the fields of a value whose carrier is [Struct]. Those that a record lacks are zero.
type Parts struct {
	year, month, day, hour, minute, second, nanos, offset, scale int64
	value, special                                               []byte
	hasScale                                                     bool
}

// SetInteger passes over a name that it does not know.
func (p *Parts) SetInteger(name string, value int64) {
	switch name {
	case "year":
		p.year = value
	case "month":
		p.month = value
	case "day":
		p.day = value
	case "hour", "hours":
		p.hour = value
	case "minute", "minutes":
		p.minute = value
	case "second", "seconds":
		p.second = value
	case "nanos":
		p.nanos = value
	case "offsetSeconds":
		p.offset = value
	case "scale":
		p.scale, p.hasScale = value, true
	}
}

// IsDecimal reports whether it has been given a scale and a value.
func (p *Parts) IsDecimal() bool { return p.hasScale && p.value != nil }

// DefaultToZero makes a decimal without bytes zero, as Protobuf leaves those out.
func (p *Parts) DefaultToZero() {
	if len(p.value) == 0 {
		p.value = []byte{0}
	}
}

// SetBytes borrows bytes or text.
func (p *Parts) SetBytes(name string, value []byte) {
	switch name {
	case "value":
		p.value = value
	case "specialValue":
		p.special = value
	}
}

// Struct appends a value whose carrier is [Struct].
func (w *Writer) Struct(p *Parts) error {
	if w.numbers != nil {
		return w.numbers.Append(p.value, int(max(min(p.scale, math.MaxInt32), math.MinInt32)))
	}
	ofClock := isClock(w.natural.ID())
	if special := string(p.special); !ofClock && (special == "POSITIVE_INFINITY" || special == "NEGATIVE_INFINITY") {
		return w.infinite(special == "NEGATIVE_INFINITY")
	}
	const mostYears, secondsPerDay = 1 << 24, int64(day / time.Second)
	within := func(value, until int64) bool { return 0 <= value && value < until }
	valid := len(p.special) == 0 && within(p.hour, 24) && within(p.minute, 60) && within(p.second, 60) && within(p.nanos, 1e9) &&
		within(p.offset+secondsPerDay, 2*secondsPerDay)
	seconds := p.hour*3600 + p.minute*60 + p.second
	if timestamp, isTimestamp := w.column.Type.(*arrow.TimestampType); ofClock || isTimestamp && timestamp.TimeZone != "" {
		seconds -= p.offset
	}
	if ofClock {
		seconds = (seconds + secondsPerDay) % secondsPerDay
	} else {
		midnight := time.Date(int(p.year), time.Month(p.month), int(p.day), 0, 0, 0, 0, time.UTC)
		valid = valid && within(p.year+mostYears, 2*mostYears) && int64(midnight.Month()) == p.month && int64(midnight.Day()) == p.day
		seconds += midnight.Unix()
	}
	if !valid {
		return errNoSuchTime
	}
	return w.since(seconds, p.nanos)
}
