package timetext

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A match is what a pattern has read so far. Letter case does not count, as in Spark.
type match struct {
	rest                        []byte
	year, month, day, dayOfYear int
	hour, minute, second        int
	// half is 1 for AM and 2 for PM.
	half int
	moment
	zone *time.Location // or nil
}

var (
	monthNames = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	dayNames   = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
	halfNames  = []string{"AM", "PM"}
)

func matchPattern(pattern []piece, text []byte) (moment, bool) {
	m := match{rest: text, year: 1970}
	if !m.section(pattern) || len(m.rest) > 0 {
		return moment{}, false
	}
	days, ok := daysSince1970(m.year, cmp.Or(m.month, 1), cmp.Or(m.day, 1))
	if m.dayOfYear > 0 {
		date := time.Date(m.year, 1, m.dayOfYear, 0, 0, 0, 0, time.UTC)
		agrees := date.Year() == m.year && cmp.Or(m.month, int(date.Month())) == int(date.Month()) && cmp.Or(m.day, date.Day()) == date.Day()
		days, ok = date.Unix()/secondsPerDay, agrees
	}
	if m.half != 0 && m.hour <= 12 {
		m.hour = m.hour%12 + 12*(m.half-1)
	}
	m.seconds = days*secondsPerDay + int64(m.hour*3600+m.minute*60+m.second)
	if m.zone != nil {
		// A name such as EST settles a repeated hour. Out of its season it stands for its region, as in Java.
		_, actual := time.Unix(m.seconds-m.offset, 0).In(m.zone).Zone()
		if !m.hasOffset || int64(actual) != m.offset {
			m.offset, m.hasOffset = offsetAt(m.seconds, m.zone), true
		}
	}
	return m.moment, ok
}

var noPiece piece

func (m *match) section(pieces []piece) bool {
	for i := range pieces {
		next := &noPiece
		if i+1 < len(pieces) {
			next = &pieces[i+1]
		}
		if !m.piece(&pieces[i], next) {
			return false
		}
	}
	return true
}

func (m *match) piece(p, next *piece) (ok bool) {
	switch p.letter {
	case 0:
		return m.fixed(p, next)
	case '[':
		before := *m
		if !m.section(p.inner) {
			*m = before
		}
		return true
	case 'y', 'u':
		if p.count == 2 {
			m.year, ok = m.number(2, 2, 0, 99)
			m.year += 2000
			return ok
		}
		m.year, ok = m.number(p.count, 4, 0, 9999)
	case 'M', 'L':
		if p.count > 2 {
			m.month, ok = m.name(monthNames, p.count)
			return ok
		}
		m.month, ok = m.number(p.count, 2, 1, 12)
	case 'd':
		m.day, ok = m.number(p.count, 2, 1, 31)
	case 'D':
		m.dayOfYear, ok = m.number(p.count, 3, 1, 366)
	case 'E':
		_, ok = m.name(dayNames, p.count)
	case 'a':
		m.half, ok = m.name(halfNames, 4)
	case 'H':
		m.hour, ok = m.number(1, 2, 0, 23)
	case 'k':
		m.hour, ok = m.number(p.count, 2, 1, 24)
		m.hour %= 24
	case 'h':
		m.hour, ok = m.number(p.count, 2, 0, 12)
	case 'K':
		m.hour, ok = m.number(p.count, 2, 0, 11)
	case 'm':
		m.minute, ok = m.number(p.count, 2, 0, 59)
	case 's':
		m.second, ok = m.number(p.count, 2, 0, 59)
		if !next.isPoint() { // A fraction may follow that the pattern does not mention.
			m.nanos, m.rest = cutFraction(m.rest)
		}
	case 'S':
		size, most := len(m.rest), len(m.rest)
		if next.isNumber() {
			most = p.count
		}
		m.nanos, m.rest = cutNanos(m.rest, most)
		return len(m.rest) < size
	case 'V', 'z':
		return m.zoneName() || m.anyOffset()
	default:
		return m.anyOffset()
	}
	return ok
}

func (m *match) fixed(p, next *piece) bool {
	isSpace := p.text == " "
	switch {
	case len(p.text) == 1 && !isSpace && len(m.rest) > 0 && m.rest[0] == p.text[0]:
		m.rest = m.rest[1:]
	case isSpace && next.text == " ":
		return true
	case p.isPoint() && next.letter == 'S':
		return m.skip(".") || m.skip(",")
	case !m.skip(p.text):
		return false
	case isSpace: // Logs pad a day of one digit with another.
		m.rest = bytes.TrimLeft(m.rest, " ")
	}
	return true
}

func (m *match) skip(text string) bool {
	size := len(text)
	found := len(m.rest) >= size && (string(m.rest[:size]) == text || text[0] < 0x80 && bytes.EqualFold(m.rest[:size], []byte(text)))
	if found {
		m.rest = m.rest[size:]
	}
	return found
}

func (m *match) number(fewest, most, least, greatest int) (value int, ok bool) {
	count, digits := 0, m.rest[:min(most, len(m.rest))]
	for ; count < len(digits) && digits[count]-'0' <= 9; count++ {
		value = value*10 + int(digits[count]-'0')
	}
	m.rest = m.rest[count:]
	return value, count >= fewest && least <= value && value <= greatest
}

// name counts from 1. Fewer than four letters ask for a name's first three.
func (m *match) name(names []string, letters int) (int, bool) {
	for i, name := range names {
		if letters < 4 {
			name = name[:3]
		}
		if m.skip(name) {
			return i + 1, true
		}
	}
	return 0, false
}

// anyOffset takes every spelling of an offset, as none can be taken for another.
func (m *match) anyOffset() bool {
	m.hasOffset = true
	if m.skip("Z") {
		return true
	}
	isNamed, sign := m.skip("GMT") || m.skip("UTC"), int64(1)
	if m.skip("-") {
		sign = -1
	} else if !m.skip("+") {
		return isNamed
	}
	fewest := 2
	if isNamed {
		fewest = 1
	}
	hours, ok := m.number(fewest, 2, 0, 23)
	m.offset = sign * 3600 * int64(hours)
	for _, unit := range [...]int64{60, 1} {
		before := m.rest
		m.skip(":")
		count, found := m.number(2, 2, 0, 59)
		if !found {
			m.rest = before
			break
		}
		m.offset += sign * unit * int64(count)
	}
	return ok
}

// abbreviations are those that Java's locale for the US reads without doubt, with their hours east of UTC.
var abbreviations = map[string]struct {
	region string
	hours  int64
}{
	"EST": {"America/New_York", -5}, "EDT": {"America/New_York", -4}, "CST": {"America/Chicago", -6}, "CDT": {"America/Chicago", -5},
	"MST": {"America/Denver", -7}, "MDT": {"America/Denver", -6}, "PST": {"America/Los_Angeles", -8}, "PDT": {"America/Los_Angeles", -7},
	"CET": {"Europe/Paris", 1}, "CEST": {"Europe/Paris", 2}, "JST": {"Asia/Tokyo", 9},
}

var zoneWord = regexp.MustCompile(`^[A-Za-z]{1,16}(?:/[-+\w]{1,32}){0,2}`)

// zones holds only names that exist, and so is bounded.
var zones sync.Map

func (m *match) zoneName() bool {
	size := len(zoneWord.Find(m.rest))
	region := string(m.rest[:size])
	if known, ok := abbreviations[region]; ok {
		region, m.offset, m.hasOffset = known.region, known.hours*3600, true
	} else if !strings.Contains(region, "/") {
		return false
	}
	zone, isLoaded := zones.Load(region)
	if !isLoaded {
		loaded, err := time.LoadLocation(region)
		if err != nil {
			return false
		}
		zone = loaded
		zones.Store(region, loaded)
	}
	m.zone, m.rest = zone.(*time.Location), m.rest[size:]
	return true
}
