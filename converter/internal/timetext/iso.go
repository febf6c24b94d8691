package timetext

import (
	"bytes"
	"time"
)

// No layout of package time covers the spellings of ISO 8601 and SQL, and trying
// several in turn costs more than decoding the rest of a record.

var (
	daysInMonth  = [13]int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	nanosOfDigit = [9]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}
)

// notDigits is beyond every range that a pair of digits is checked against.
const notDigits = 10_000

func pair(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return notDigits
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// finerThanNanos is set in a number of nanoseconds whose text has further digits.
const finerThanNanos = 1 << 40

// A moment is a date and a time of day as they were written.
type moment struct {
	// seconds counts from 1970 on the writer's clock.
	seconds, nanos int64
	// offset is in seconds east of UTC, if there is one.
	offset    int64
	hasOffset bool
}

// offsetAt follows java.time: a time that a clock shows twice or never has the offset from before the change.
func offsetAt(seconds int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	offsetOf := func(instant int64) int64 {
		_, offset := time.Unix(instant, 0).In(zone).Zone()
		return int64(offset)
	}
	before, after := offsetOf(seconds-secondsPerDay), offsetOf(seconds+secondsPerDay)
	if before != after && offsetOf(seconds-before) != before && offsetOf(seconds-after) == after {
		return after
	}
	return before
}

// parseISO reads a date, with or without a time and an offset.
func parseISO(text []byte) (m moment, ok bool) {
	var month, day int
	isBasic := len(text) >= len("20060102") && text[4] != '-'
	switch {
	case isBasic:
		month, day = pair(text[4], text[5]), pair(text[6], text[7])
	case len(text) >= len("2006-01-02") && text[4] == '-' && text[7] == '-':
		month, day = pair(text[5], text[6]), pair(text[8], text[9])
	default:
		return m, false
	}
	days, ok := daysSince1970(pair(text[0], text[1])*100+pair(text[2], text[3]), month, day)
	if !ok {
		return m, false
	}
	text = text[len("20060102"):]
	if !isBasic {
		text = text[len("--"):]
	}
	hasClock := len(text) > 0 && (text[0] == 'T' || text[0] == ' ' || text[0] == 't')
	if hasClock {
		m.seconds, m.nanos, text, ok = cutClock(text[1:])
		if !ok {
			return m, false
		}
	}
	m.seconds += days * secondsPerDay
	if len(text) > 0 {
		m.hasOffset = true
		m.offset, ok = parseOffset(text)
	}
	return m, ok
}

func daysSince1970(year, month, day int) (int64, bool) {
	if year > 9999 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > daysInMonth[month] {
		isLeapYear := year%4 == 0 && (year%100 != 0 || year%400 == 0)
		if !isLeapYear || month != 2 || day != 29 {
			return 0, false
		}
	}
	// Years that start in March end with their leap day. The extra 400 keep them positive.
	y, m := uint(year+400), uint(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	const daysBefore1970 = 865_566
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - daysBefore1970, true
}

// cutClock reads hours and minutes, and any seconds and fraction, with colons or without.
func cutClock(text []byte) (seconds, nanos int64, rest []byte, ok bool) {
	if len(text) < len("1504") {
		return 0, 0, nil, false
	}
	colon := 0
	if text[2] == ':' && len(text) >= len("15:04") {
		colon = 1
	}
	hour, minute, second := pair(text[0], text[1]), pair(text[2+colon], text[3+colon]), 0
	text = text[4+colon:]
	hasSeconds := len(text) >= 2+colon && (colon == 1 && text[0] == ':' || colon == 0 && text[0]-'0' <= 9)
	if hasSeconds {
		second = pair(text[colon], text[colon+1])
		nanos, text = cutFraction(text[2+colon:])
	}
	if minute == 59 && second == 60 { // A leap second counts as the one before, as in Java.
		second = 59
	}
	return int64(hour*3600 + minute*60 + second), nanos, text, hour < 24 && minute < 60 && second < 60
}

// cutFraction reads a point or comma and its digits, if they are there.
func cutFraction(text []byte) (nanos int64, rest []byte) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || text[1]-'0' > 9 {
		return 0, text
	}
	return cutNanos(text[1:], len(text))
}

func cutNanos(text []byte, most int) (nanos int64, rest []byte) {
	count := 0
	for ; count < min(len(text), most) && text[count]-'0' <= 9; count++ {
		if count < len(nanosOfDigit) {
			nanos += int64(text[count]-'0') * nanosOfDigit[count]
		} else if text[count] != '0' {
			nanos |= finerThanNanos
		}
	}
	return nanos, text[count:]
}

// parseOffset returns seconds east of UTC.
func parseOffset(text []byte) (int64, bool) {
	if string(text) == "Z" {
		return 0, true
	}
	text = bytes.TrimPrefix(text, []byte(" "))
	// Java and Go write the zone's name after the offset, which already says all.
	if end := bytes.IndexAny(text, "[ "); end >= 0 {
		if !isZoneName(text[end:]) {
			return 0, false
		}
		text = text[:end]
	}
	switch string(text) {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	if len(text) < len("+07") || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, minutes := pair(text[1], text[2]), 0
	if len(text) > len("+07") {
		rest := bytes.TrimPrefix(text[3:], []byte(":"))
		if len(rest) != 2 {
			return 0, false
		}
		minutes = pair(rest[0], rest[1])
	}
	offset := int64(hours*3600 + minutes*60)
	if text[0] == '-' {
		offset = -offset
	}
	return offset, hours < 24 && minutes < 60
}

func isZoneName(text []byte) bool {
	if text[0] == '[' {
		return text[len(text)-1] == ']'
	}
	return len(text) > 1 && !bytes.ContainsFunc(text[1:], func(r rune) bool { return r < 'A' || r > 'Z' })
}
