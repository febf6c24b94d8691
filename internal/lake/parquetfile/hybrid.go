package parquetfile

import "encoding/binary"

// Levels and dictionary indexes are a mixture of runs and of bit-packed groups.
const groupValues, shortestRun = 8, 16

// writeHybrid writes indexes of the given width in bits.
func writeHybrid(page *buffer, indexes []uint16, width int) {
	packFrom := 0
	for at := 0; at+shortestRun <= len(indexes); {
		index, end := indexes[at], at+1
		last, middle := indexes[at+shortestRun-1], indexes[at+shortestRun/2]
		if last == index && middle == index {
			for end < len(indexes) && indexes[end] == index {
				end++
			}
		}
		if end-at < shortestRun {
			at += groupValues
			continue
		}
		writeGroups(page, indexes[packFrom:at], width)
		writeUvarint(page, uint64(end-at)<<1)
		writePacked(page, indexes[at:at+1], width)
		at, packFrom = end, end
	}
	writeGroups(page, indexes[packFrom:], width)
}

// writeGroups pads the last group, which only the end of a page may need.
func writeGroups(page *buffer, indexes []uint16, width int) {
	if len(indexes) == 0 {
		return
	}
	groups := (len(indexes) + groupValues - 1) / groupValues
	writeUvarint(page, uint64(groups)<<1|1)
	end := len(*page) + groups*width
	writePacked(page, indexes, width)
	clear(page.extend(end - len(*page)))
}

// writePacked writes numbers bit by bit, the lowest first, and pads the last byte.
func writePacked[T uint8 | uint16](page *buffer, numbers []T, width int) {
	size := (len(numbers)*width + 7) / 8
	out := page.spare(size + 8)
	var pending uint64
	var at, count uint
	for _, number := range numbers {
		pending |= uint64(number) << (count & 63)
		binary.LittleEndian.PutUint64(out[at:at+8], pending)
		count += uint(width)
		at, pending, count = at+count/8, pending>>(count&56), count%8
	}
	page.extend(size)
}

func writeUvarint(page *buffer, number uint64) {
	page.extend(binary.PutUvarint(page.spare(binary.MaxVarintLen64), number))
}
