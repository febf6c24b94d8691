//go:build !purego

package jsonscan

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

//go:generate go run -C walkgen . ../vectors_amd64.s

// Vectorized says whether walks use vector instructions. Only tests change it.
var Vectorized = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// The assembly finds a stop by shifting its place this far.
const stopShift = 7

var _ [1 << stopShift]byte = [unsafe.Sizeof(stop{})]byte{}

// walkVectors is [walkWords] with AVX2.
//
//go:noescape
func walkVectors(r *Route, record []byte, step int64) int
