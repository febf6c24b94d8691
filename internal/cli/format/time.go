package format

import (
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

const secondsPerDay = 24 * 60 * 60

// compileTime writes dates, times and durations as ISO 8601. It returns nil
// for an array of another type.
func compileTime(arr arrow.Array) appender {
	switch t := arr.DataType().(type) {
	case *arrow.TimestampType:
		return timestamps(arr.(*array.Timestamp).TimestampValues(), t)
	case *arrow.Date32Type:
		days := arr.(*array.Date32)
		return func(dst []byte, row int) []byte { return appendDate(dst, days.Value(row).ToTime()) }
	case *arrow.Date64Type:
		days := arr.(*array.Date64)
		return func(dst []byte, row int) []byte { return appendDate(dst, days.Value(row).ToTime()) }
	case *arrow.Time32Type:
		return timesOfDay(arr.(*array.Time32).Time32Values(), t.Unit)
	case *arrow.Time64Type:
		return timesOfDay(arr.(*array.Time64).Time64Values(), t.Unit)
	case *arrow.DurationType:
		return durations(arr.(*array.Duration).DurationValues(), t.Unit)
	}
	return nil
}

// timestamps writes instants in UTC, and times that have no zone without one.
func timestamps(values []arrow.Timestamp, t *arrow.TimestampType) appender {
	zone := padded("Z")
	if t.TimeZone == "" {
		zone = padded("")
	}
	// Neighbouring rows nearly always share a day, and the calendar is the slow part.
	date, dateDay := padded(""), int64(math.MinInt64)
	return func(dst []byte, row int) []byte {
		seconds, nanos := splitSeconds(int64(values[row]), t.Unit)
		day, clock := floorDivide(seconds, secondsPerDay)
		if day != dateDay {
			date, dateDay = append(appendDate(date[:0], time.Unix(seconds, 0).UTC()), 'T'), day
		}
		return appendPadded(appendFraction(appendClock(appendPadded(dst, date), clock), nanos, t.Unit), zone)
	}
}

func timesOfDay[T arrow.Time32 | arrow.Time64](values []T, unit arrow.TimeUnit) appender {
	return func(dst []byte, row int) []byte {
		seconds, nanos := splitSeconds(int64(values[row]), unit)
		return appendFraction(appendClock(dst, seconds), nanos, unit)
	}
}

func durations(values []arrow.Duration, unit arrow.TimeUnit) appender {
	perSecond := int64(time.Second / unit.Multiplier())
	return func(dst []byte, row int) []byte {
		seconds, rest := int64(values[row])/perSecond, int64(values[row])%perSecond
		if values[row] < 0 {
			dst, seconds, rest = append(dst, '-'), -seconds, -rest
		}
		dst = strconv.AppendUint(append(dst, "PT"...), uint64(seconds), 10) // The magnitude of MinInt64 needs the top bit.
		return append(appendFraction(dst, rest*int64(unit.Multiplier()), unit), 'S')
	}
}

// splitSeconds has a case for each unit, because dividing by a constant is far cheaper.
func splitSeconds(value int64, unit arrow.TimeUnit) (seconds, nanos int64) {
	switch unit {
	case arrow.Millisecond:
		seconds, millis := floorDivide(value, 1e3)
		return seconds, millis * 1e6
	case arrow.Microsecond:
		seconds, micros := floorDivide(value, 1e6)
		return seconds, micros * 1e3
	case arrow.Nanosecond:
		return floorDivide(value, 1e9)
	default:
		return value, 0
	}
}

func floorDivide(n, by int64) (quotient, rest int64) {
	quotient, rest = n/by, n%by
	if rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}

func appendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	c, y, m, d := twoDigits[year/100], twoDigits[year%100], twoDigits[month], twoDigits[day]
	return append(dst, c[0], c[1], y[0], y[1], '-', m[0], m[1], '-', d[0], d[1])
}

var twoDigits = func() (digits [100][2]byte) {
	for n := range digits {
		digits[n] = [2]byte{'0' + byte(n/10), '0' + byte(n%10)}
	}
	return digits
}()

func appendClock(dst []byte, seconds int64) []byte {
	if n := uint64(seconds); n < secondsPerDay {
		h, m, s := twoDigits[n/3600], twoDigits[n/60%60], twoDigits[n%60]
		return append(dst, h[0], h[1], ':', m[0], m[1], ':', s[0], s[1])
	}
	dst = append(appendTwoDigits(dst, seconds/3600), ':')
	dst = append(appendTwoDigits(dst, seconds/60%60), ':')
	return appendTwoDigits(dst, seconds%60)
}

func appendTwoDigits(dst []byte, n int64) []byte {
	if n < 0 || n > 99 {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(dst, twoDigits[n][:]...)
}

// appendFraction writes three, six or nine digits: the fewest that lose nothing.
func appendFraction(dst []byte, nanos int64, unit arrow.TimeUnit) []byte {
	if unit == arrow.Second {
		return dst
	}
	dst = append(dst, '.')
	for rest := uint32(nanos); ; {
		group := rest / 1e6
		last := twoDigits[group%100]
		dst, rest = append(dst, '0'+byte(group/100), last[0], last[1]), rest%1e6*1e3
		if rest == 0 {
			return dst
		}
	}
}
