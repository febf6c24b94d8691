package timetext

import "encoding/binary"

const (
	wholeSeconds = len("2006-01-02T15:04:05Z")
	zeros        = 0x3030303030303030
)

// fits reports whether the eight bytes of a word have digits where a layout has zeros, and
// its other bytes as they are. If so, each byte of pairs has the two digits that start there.
func fits(word, layout, marks uint64) (pairs uint64, ok bool) {
	digits := word ^ layout
	notDigits := (digits | (digits + 0x7676767676767676)) & 0x8080808080808080
	return digits*10 + digits>>8, notDigits|digits&marks == 0
}

// parseUsual is [parseISO] for what most programs write, eight bytes at a time:
// 2006-01-02T15:04:05Z, with up to eight digits of a fraction.
func parseUsual(text []byte) (seconds, nanos int64, ok bool) {
	places := len(text) - wholeSeconds - len(".")
	if places < -1 || places == 0 || places > 8 || text[10] != 'T' || text[len(text)-1] != 'Z' {
		return 0, 0, false
	}
	le := binary.LittleEndian
	date, isDate := fits(le.Uint64(text), 0x2d30302d30303030, 0xff0000ff00000000)
	clock, isClock := fits(le.Uint64(text[11:]), 0x30303a30303a3030, 0x0000ff0000ff0000)
	at := func(pairs uint64, i int) int { return int(byte(pairs >> (8 * i))) }
	days, isDay := daysSince1970(at(date, 0)*100+at(date, 2), at(date, 5), pair(text[8], text[9]))
	hour, minute, second := at(clock, 0), at(clock, 3), at(clock, 6)
	ok = isDate && isClock && isDay && hour < 24 && minute < 60 && second < 60
	if places > 0 {
		fraction := (le.Uint64(text[len(text)-9:]) ^ zeros) >> (64 - 8*places)
		pairs, isFraction := fits(fraction, 0, 0)
		nanos = int64(at(pairs, 0)*1e7 + at(pairs, 2)*1e5 + at(pairs, 4)*1e3 + at(pairs, 6)*10)
		ok = ok && isFraction && text[wholeSeconds-1] == '.'
	}
	return days*secondsPerDay + int64(hour*3600+minute*60+second), nanos, ok
}
