// Package timetext reads dates, times and timestamps as text formats write them.
package timetext

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	secondsPerDay = 24 * 60 * 60
	epochDays     = "epoch_days"
)

// epochDigits is the decimal places of a second in each format that counts from 1970.
var epochDigits = map[string]int{epochDays: 0, "epoch_seconds": 0, "epoch_millis": 3, "epoch_micros": 6, "epoch_nanos": 9}

var (
	errNoUnit      = discreet.New("a number needs a declared unit, such as FORMAT 'epoch_millis'")
	errNotISO      = discreet.New("it is not a valid ISO 8601 value; another layout needs a FORMAT")
	errTooPrecise  = discreet.New("digits of the second would be lost; declare more, as in TIMESTAMP(9)")
	errNotMidnight = discreet.New("the time of day would be lost")
)

// Reader reads the values of one field. It is safe for concurrent use.
type Reader struct {
	id arrow.Type
	// digits is the column's decimal places of a second; a date has none.
	digits    int
	perSecond int64

	format string
	layout string
	// countDigits is like digits, for numbers; -1 if they have no unit.
	countDigits int
	zone        *time.Location
}

// IsTemporal reports whether [New] takes fields of a type.
func IsTemporal(id arrow.Type) bool {
	return id == arrow.TIMESTAMP || id == arrow.DATE32 || id == arrow.TIME32 || id == arrow.TIME64
}

// New returns the reader for a field, following the format and zone in its metadata.
func New(field arrow.Field) (*Reader, error) {
	r := &Reader{id: field.Type.ID(), perSecond: 1, format: typed.Format(field), countDigits: -1, zone: time.UTC}
	if t, ok := field.Type.(arrow.TemporalWithUnit); ok {
		r.digits, r.perSecond = 3*int(t.TimeUnit()), int64(time.Second/t.TimeUnit().Multiplier())
		if t.TimeUnit() != arrow.Microsecond { // the default, which declares nothing
			r.countDigits = r.digits
		}
	}
	if name, ok := field.Metadata.GetValue(typed.ZoneKey); ok {
		zone, err := time.LoadLocation(name)
		if err != nil || zone == time.Local || r.id != arrow.TIMESTAMP {
			return nil, fmt.Errorf("cannot use the zone %q: a timestamp takes a name such as 'Europe/Berlin'", name)
		}
		r.zone = zone
	}
	format := strings.ToLower(r.format)
	if digits, ok := epochDigits[format]; ok {
		r.format, r.countDigits = format, digits
		return r, nil
	}
	if strings.HasPrefix(format, "epoch") {
		return nil, fmt.Errorf("unknown format %q: use epoch_days, epoch_seconds, epoch_millis, epoch_micros or epoch_nanos", r.format)
	}
	if format == "" {
		return r, nil
	}
	var err error
	r.layout, err = goLayout(r.format, !r.isClock())
	if err != nil {
		return nil, fmt.Errorf("format %q: %w", r.format, err)
	}
	return r, nil
}

func (r *Reader) isClock() bool { return r.id == arrow.TIME32 || r.id == arrow.TIME64 }

// Read returns the column's value for the contents of a string, or for a number.
func (r *Reader) Read(text []byte) (int64, error) {
	if r.layout != "" {
		return r.readLayout(text)
	}
	if seconds, nanos, ok := parseUsual(text); ok && !r.isClock() {
		return r.fit(seconds, nanos)
	}
	if r.isClock() {
		if seconds, nanos, rest, ok := cutClock(text); ok && (len(rest) == 0 || string(rest) == "Z") {
			return r.fit(seconds, nanos)
		}
	} else if seconds, nanos, ok := parseISO(text, r.zone, r.id == arrow.DATE32); ok {
		return r.fit(seconds, nanos)
	}
	number, ok := jsonscan.ParseNumber(text)
	if !ok {
		return 0, errNotISO
	}
	return r.readCount(&number)
}

func (r *Reader) readLayout(text []byte) (int64, error) {
	t, err := time.ParseInLocation(r.layout, unsafe.String(unsafe.SliceData(text), len(text)), r.zone)
	if err != nil {
		return 0, fmt.Errorf("it is not a valid %q", r.format)
	}
	seconds := t.Unix()
	if r.isClock() {
		seconds = (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	} else if r.id == arrow.DATE32 {
		_, offset := t.Zone() // a date is the day that is written, in any zone
		seconds += int64(offset)
	}
	return r.fit(seconds, int64(t.Nanosecond()))
}

func (r *Reader) readCount(number *jsonscan.Number) (int64, error) {
	if r.countDigits < 0 {
		return 0, errNoUnit
	}
	if r.format == epochDays {
		days, err := number.Int(0, math.MinInt32, math.MaxInt32)
		if err != nil {
			return 0, err
		}
		return r.fit(days*secondsPerDay, 0)
	}
	ticks, err := number.Int(r.digits-r.countDigits, math.MinInt64, math.MaxInt64)
	if err != nil {
		return 0, err
	}
	return r.fitTicks(ticks)
}

func (r *Reader) fit(seconds, nanos int64) (int64, error) {
	// Constant divisors compile to multiplications.
	var ticks, lost, limit int64
	switch r.digits {
	case 0:
		ticks, lost, limit = 0, nanos, math.MaxInt64
	case 3:
		ticks, lost, limit = nanos/1e6, nanos%1e6, math.MaxInt64/1_000
	case 6:
		ticks, lost, limit = nanos/1e3, nanos%1e3, math.MaxInt64/1_000_000
	default:
		ticks, lost, limit = nanos, 0, math.MaxInt64/1_000_000_000
	}
	switch {
	case lost != 0 && r.id == arrow.DATE32:
		return 0, errNotMidnight
	case lost != 0:
		return 0, errTooPrecise
	case seconds >= limit || seconds < -limit:
		return 0, jsonscan.ErrOverflow
	}
	return r.fitTicks(seconds*r.perSecond + ticks)
}

func (r *Reader) fitTicks(ticks int64) (int64, error) {
	switch r.id {
	case arrow.TIMESTAMP:
	case arrow.DATE32:
		if ticks%secondsPerDay != 0 {
			return 0, errNotMidnight
		}
		ticks /= secondsPerDay
		if ticks != int64(int32(ticks)) {
			return 0, jsonscan.ErrOverflow
		}
	default:
		if ticks < 0 || ticks >= secondsPerDay*r.perSecond {
			return 0, jsonscan.ErrOverflow
		}
	}
	return ticks, nil
}
