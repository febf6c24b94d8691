//go:build !amd64 || purego

package jsonscan

// Vectorized says whether walks use vector instructions.
var Vectorized = false

func walkVectors(r *Route, record []byte, step int64) int { return walkWords(r, record, step) }
