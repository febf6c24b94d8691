package format

import (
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
		return func(dst []byte, row int) []byte { return days.Value(row).ToTime().AppendFormat(dst, time.DateOnly) }
	case *arrow.Date64Type:
		days := arr.(*array.Date64)
		return func(dst []byte, row int) []byte { return days.Value(row).ToTime().AppendFormat(dst, time.DateOnly) }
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
	zone := "Z"
	if t.TimeZone == "" {
		zone = ""
	}
	// Neighbouring rows nearly always share a day, and the calendar is the slow part.
	var (
		date    []byte
		dateDay int64
	)
	return func(dst []byte, row int) []byte {
		seconds, nanos := splitSeconds(int64(values[row]), t.Unit)
		day, clock := floorDivide(seconds, secondsPerDay)
		if date == nil || day != dateDay {
			date, dateDay = time.Unix(seconds, 0).UTC().AppendFormat(date[:0], "2006-01-02T"), day
		}
		return append(appendFraction(appendClock(append(dst, date...), clock), nanos, t.Unit), zone...)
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

func splitSeconds(value int64, unit arrow.TimeUnit) (seconds, nanos int64) {
	seconds, rest := floorDivide(value, int64(time.Second/unit.Multiplier()))
	return seconds, rest * int64(unit.Multiplier())
}

func floorDivide(n, by int64) (quotient, rest int64) {
	quotient, rest = n/by, n%by
	if rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}

func appendClock(dst []byte, seconds int64) []byte {
	dst = append(appendTwoDigits(dst, seconds/3600), ':')
	dst = append(appendTwoDigits(dst, seconds/60%60), ':')
	return appendTwoDigits(dst, seconds%60)
}

func appendTwoDigits(dst []byte, n int64) []byte {
	if n < 0 || n > 99 {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(dst, '0'+byte(n/10), '0'+byte(n%10))
}

// appendFraction writes three, six or nine digits: the fewest that lose nothing.
func appendFraction(dst []byte, nanos int64, unit arrow.TimeUnit) []byte {
	if unit == arrow.Second {
		return dst
	}
	dst = append(dst, '.')
	for {
		group := nanos / 1e6
		dst = appendTwoDigits(appendDigit(dst, group/100), group%100)
		nanos = nanos % 1e6 * 1e3
		if nanos == 0 {
			return dst
		}
	}
}

func appendDigit(dst []byte, n int64) []byte { return append(dst, "0123456789"[n]) }
