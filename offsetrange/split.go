package offsetrange

import "math"

// Split cuts resolved ranges into pieces by the arithmetic of Spark's
// minPartitions and maxRecordsPerPartition; 0 turns either off. Empty ranges
// are dropped, and the pieces keep their order.
//
// As in Spark, minPartitions is a hint: rounding may give a few more or fewer.
func Split(ranges []Range, minPartitions int, maxRecords int64) []Range {
	var pieces []Range
	for _, r := range ranges {
		count := int64(1)
		if maxRecords > 0 {
			count += (r.Size() - 1) / maxRecords
		}
		pieces = cut(pieces, r, count)
	}
	if minPartitions <= len(pieces) {
		return pieces
	}

	var total float64
	for _, r := range pieces {
		total += float64(r.Size())
	}
	// Ranges too small for a second piece stay out of the sharing.
	small := map[TopicPartition]bool{}
	largeTotal, largeCount := total, minPartitions
	for _, r := range pieces {
		if share(r, total, minPartitions) == 1 {
			small[r.TopicPartition] = true
			largeTotal -= float64(r.Size())
			largeCount--
		}
	}
	var finer []Range
	for _, r := range pieces {
		count := int64(1)
		if !small[r.TopicPartition] {
			count = share(r, largeTotal, max(largeCount, 1))
		}
		finer = cut(finer, r, count)
	}
	return finer
}

func share(r Range, total float64, pieces int) int64 {
	return max(1, int64(math.Round(float64(r.Size())/total*float64(pieces))))
}

// cut appends r in count pieces, the larger ones last.
func cut(pieces []Range, r Range, count int64) []Range {
	for left := min(count, r.Size()); left > 0; left-- {
		piece := r
		piece.Until = r.From + r.Size()/left
		piece.Only, r.Only = r.Only.cut(piece.Until)
		pieces = append(pieces, piece)
		r.From, r.FromEpoch = piece.Until, Epoch{}
	}
	return pieces
}
