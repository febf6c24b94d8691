package parquetfile

import (
	"encoding/binary"
	"math/bits"
)

// appendHybrid writes values of the given width in bits as Parquet's mixture of
// runs and of bit-packed groups of eight.
func appendHybrid[T uint8 | uint16](out []byte, values []T, width int) []byte {
	const group, shortestRun = 8, 16
	packFrom := 0
	for at := 0; at < len(values); {
		value, end := values[at], at+1
		for end < len(values) && values[end] == value {
			end++
		}
		if end-at < shortestRun {
			at += group
			continue
		}
		out = appendGroups(out, values[packFrom:at], width)
		out = append(binary.AppendUvarint(out, uint64(end-at)<<1), byte(value))
		if width > 8 {
			out = append(out, byte(uint16(value)>>8))
		}
		at, packFrom = end, end
	}
	return appendGroups(out, values[packFrom:], width)
}

// appendGroups pads the last group, which only the end of a page may need.
func appendGroups[T uint8 | uint16](out []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return out
	}
	groups := (len(values) + 7) / 8
	out = binary.AppendUvarint(out, uint64(groups)<<1|1)
	end := len(out) + groups*width
	for out = appendPacked(out, values, width); len(out) < end; {
		out = append(out, 0)
	}
	return out
}

// appendPacked writes values bit by bit, the lowest first.
func appendPacked[T uint8 | uint16](out []byte, values []T, width int) []byte {
	var pending uint64
	count := 0
	for _, value := range values {
		pending |= uint64(value) << (count & 63)
		count += width
		if count >= 32 {
			out = binary.LittleEndian.AppendUint32(out, uint32(pending))
			pending, count = pending>>32, count-32
		}
	}
	for ; count > 0; count -= 8 {
		out, pending = append(out, byte(pending)), pending>>8
	}
	return out
}

// levels is a page's definition or repetition levels. They cost nothing while all are alike.
type levels struct {
	count int
	same  uint8
	each  buffer
}

func (l *levels) add(level uint8, count int) {
	switch {
	case count == 0:
	case l.count == 0:
		l.same = level
	case len(l.each) > 0:
		l.each.repeat(level, count)
	case level != l.same:
		l.each.repeat(l.same, l.count)
		l.each.repeat(level, count)
	}
	l.count += count
}

// moveTo encodes the levels behind their length, unless the column has none.
func (l *levels) moveTo(page []byte, highest uint8) []byte {
	if highest == 0 {
		return page
	}
	start := len(page)
	page = append(page, 0, 0, 0, 0)
	if len(l.each) == 0 {
		page = append(binary.AppendUvarint(page, uint64(l.count)<<1), l.same)
	} else {
		page = appendHybrid(page, l.each, bits.Len8(highest))
	}
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-4))
	l.count, l.each = 0, l.each[:0]
	return page
}
