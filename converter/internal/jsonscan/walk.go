package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	// lost takes the place of a position, or of a count of tokens, once a walk has given up.
	lost = -1

	maxDepth = typed.MaxDepth
)

// A walker is the portable twin of the assembly that walkgen writes. Its methods take
// the position where something starts, and return the position after it, or lost.
type walker struct {
	*Route
	// text goes on beyond size, with bytes that may be another record's.
	text        []byte
	size, count int
	step        int64
}

// walkWords returns the number of tokens, or lost.
func walkWords(r *Route, record []byte, step int64) int {
	w := walker{Route: r, text: record[:len(record)+slack], size: len(record), step: step}
	end := w.value(&r.stops[Top], 0, 0)
	if end == lost || w.space(end) != w.size {
		return lost
	}
	return w.count
}

func (w *walker) space(i int) int {
	for i < w.size && isSpace[w.text[i]] {
		i++
	}
	return i
}

func (w *walker) value(s *stop, start, depth int) (end int) {
	start = w.space(start)
	if start >= w.size {
		return lost
	}
	s.visits += w.step
	var kind Kinds
	var whole int
	switch word := w.text[start : start+5]; {
	case word[0] == '"':
		end, kind = w.quoted(start + 1)
	case word[0] <= '9':
		end, kind, whole = w.number(start, s.rule.Digits)
	case word[0] == '{' && depth < maxDepth:
		end, kind = w.object(s, start+1, depth+1), Object
	case word[0] == '[' && depth < maxDepth:
		end, kind = w.array(s, start+1, depth+1), Array
	case string(word[:4]) == "null":
		end, kind = start+4, Null
	case string(word[:4]) == "true":
		end, kind = start+4, Bool
	case string(word) == "false":
		end, kind = start+5, Bool
	}
	if end == lost || end > w.size || kind&s.rule.Takes == 0 {
		return lost
	}
	if kind&s.rule.Reports != 0 {
		if w.count == len(w.tokens) {
			return lost
		}
		w.tokens[w.count] = Token{Place: s.place, Kind: kind, Whole: uint8(whole), Start: uint32(start), End: uint32(end)}
		w.count++
	}
	return end
}

// quoted starts after the opening quote.
func (w *walker) quoted(i int) (end int, kind Kinds) {
	text := w.text
	for kind = Text; i < w.size; {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		found := (stops(word) | word) & highBits
		if found == 0 {
			i += 8
			continue
		}
		i += bits.TrailingZeros64(found) >> 3
		switch c := text[i]; {
		case c == '"':
			return i + 1, kind
		case c == '\\' && escaped[text[i+1]] != 0:
			i, kind = i+2, Text|Unusual
		case c == '\\':
			if _, ok := unicodeEscape(text[i:]); !ok {
				return lost, 0
			}
			i, kind = i+unicodeEscapeSize, Text|Unusual
		default:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 { // a control, or not UTF-8
				return lost, 0
			}
			i += size
		}
	}
	return lost, 0
}

func (w *walker) number(start int, most Digits) (end int, kind Kinds, whole int) {
	if w.text[start] == '-' {
		start++
	}
	text := w.text[start : start+vectorSize]
	whole = digitsEnd(text, 0)
	isZero := text[0] == '0'
	if whole == 0 || whole >= vectorSize-1 || isZero && whole > 1 {
		return lost, 0, 0
	}
	end, kind = whole, Integer
	usual := isZero || whole <= int(most.Whole)
	if text[whole] == '.' {
		end, kind = digitsEnd(text, whole+1), Fraction
		if end == whole+1 || end == vectorSize {
			return lost, 0, 0
		}
		last := end - 1
		for text[last] == '0' {
			last--
		}
		usual = usual && last-whole <= int(most.Fraction) && end-1 <= int(most.Total)
	}
	switch {
	case text[end]|0x20 == 'e':
		return w.exponent(start + end + 1), Fraction | Unusual, whole
	case usual:
		return start + end, kind, whole
	}
	return start + end, kind | Unusual, whole
}

func (w *walker) exponent(i int) int {
	if w.text[i] == '+' || w.text[i] == '-' {
		i++
	}
	if end := digitsEnd(w.text[:w.size], i); end > i {
		return end
	}
	return lost
}

func (w *walker) array(s *stop, i, depth int) int {
	i = w.space(i)
	if w.text[i] == ']' {
		return i + 1
	}
	for element := &w.stops[s.rule.Element]; ; i++ {
		i = w.value(element, i, depth)
		if i == lost {
			return lost
		}
		i = w.space(i)
		if w.text[i] == ']' {
			return i + 1
		}
		if w.text[i] != ',' {
			return lost
		}
	}
}

func (w *walker) object(s *stop, i, depth int) int {
	s.objects += w.step
	h := &s.first
	for position := int32(0); i != lost; position++ {
		next := h.next
		if h.matches(w.text[i:]) {
			i += int(h.size)
		} else {
			start := i
			next, i = w.member(s, i, position == 0)
			if i == lost {
				return lost
			}
			h.learn(w.text[start:i], next)
		}
		if next == objectEnd {
			return i
		}
		member := &w.stops[next]
		if position > member.rule.LastPosition {
			return lost
		}
		i, h = w.value(member, i, depth), &member.after
	}
	return lost
}

// member reads up to the next value in an object, or to the object's end.
func (w *walker) member(s *stop, i int, isFirst bool) (next Place, end int) {
	i = w.space(i)
	switch {
	case w.text[i] == '}':
		return objectEnd, i + 1
	case isFirst:
	case w.text[i] == ',':
		i = w.space(i + 1)
	default:
		return Nowhere, lost
	}
	end, kind := w.quoted(i + 1)
	if w.text[i] != '"' || kind != Text {
		return Nowhere, lost
	}
	if s.hasMembers {
		next = *w.slot(s.place, w.text[i+1:end-1])
	}
	if next == Nowhere {
		next = s.rule.Other
	}
	i = w.space(end)
	if w.text[i] != ':' {
		return Nowhere, lost
	}
	return next, w.space(i + 1)
}

func (h *hint) matches(text []byte) bool {
	if h.size == 0 || h.size > 16 {
		return h.size > 0 && string(text[:h.size]) == string(h.text[:h.size])
	}
	differs := func(at int) uint64 {
		return binary.LittleEndian.Uint64(text[at:at+8]) ^ binary.LittleEndian.Uint64(h.text[at:at+8])
	}
	if h.size <= 8 {
		return differs(0)<<((64-8*h.size)&63) == 0
	}
	return differs(0)|differs(int(h.size)-8) == 0
}

func (h *hint) learn(text []byte, next Place) {
	if len(text) <= vectorSize {
		h.text = [vectorSize]byte(text[:vectorSize])
		h.mask, h.size, h.next = uint32(uint64(1)<<len(text)-1), uint16(len(text)), next
	}
}
