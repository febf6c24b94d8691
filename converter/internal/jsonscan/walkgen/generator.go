package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These repeat jsonscan's constants. Its tests fail if they differ.
const (
	kindNull = 1 << iota
	kindBool
	kindInteger
	kindFraction
	kindText
	kindObject
	kindArray
	kindUnusual

	top        = 2
	objectEnd  = 0xffff
	stopShift  = 7
	tokenSize  = 12
	maxDepth   = 60
	vectorSize = 32
	hashFactor = 0x9e3779b97f4a7c15
)

// The registers that keep their meaning. AX, BX, CX and DX are for the moment,
// except that BX brings a value's kind and whole digits to the label "passed".
var (
	at, end   = reg.RSI, reg.RDI
	stop      = reg.R8
	container = reg.R9
	// position counts an object's members; it is inArray or atTop elsewhere.
	position = reg.R10
	frame    = reg.R11
	token    = reg.R12
	stops    = reg.R13
	start    = reg.R14
	route    = reg.R15

	// Vectors of one byte, repeated.
	quotes, backslashes, spaces, digitBias, lastDigit = reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12
)

const (
	inArray = -1
	atTop   = -2
	// A frame holds container, position and start while an object or array is open.
	frameSize = 24

	lost = operand.LabelRef("lost")
)

type generator struct {
	*build.Context
	// rare is code to place after the usual path, which then falls through.
	rare   []func()
	labels int

	record, step, tokensEnd, frames operand.Mem
}

// field addresses a field by its name in go_asm.h, or by a sum of such names.
func field(base reg.Register, name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: name}, Base: base}
}

func rule(base reg.Register, name string) operand.Mem { return field(base, "stop_rule+Rule_"+name) }

func digits(name string) operand.Mem { return rule(stop, "Digits+Digits_"+name) }

func memory(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func (g *generator) newLabel(name string) operand.LabelRef {
	g.labels++
	return operand.LabelRef(fmt.Sprint(name, g.labels))
}

// here puts a new label at the next instruction.
func (g *generator) here(name string) operand.LabelRef {
	label := g.newLabel(name)
	g.Label(string(label))
	return label
}

// aside returns the label of code that is out of the usual path. The code ends with a jump.
func (g *generator) aside(name string, code func()) operand.LabelRef {
	label := g.newLabel(name)
	g.rare = append(g.rare, func() {
		g.Label(string(label))
		code()
	})
	return label
}

func (g *generator) goTo(label string) { g.JMP(operand.LabelRef(label)) }

// is compares the byte in AX.
func (g *generator) is(c byte) { g.CMPB(reg.AL, operand.U8(c)) }

func (g *generator) needInput() {
	g.CMPQ(at, end)
	g.JAE(lost)
}

// space passes over white space, and leaves the next byte in AX. It uses CX.
func (g *generator) space() {
	again := g.here("space")
	g.needInput()
	g.MOVBLZX(memory(at, 0), reg.EAX)
	g.is(' ')
	g.JBE(g.aside("blank", func() {
		g.passBlank()
		g.JMP(again)
	}))
}

// passBlank passes the byte in AX, which is at most a space, if it is white.
func (g *generator) passBlank() {
	g.MOVQ(operand.U64(1<<' '|1<<'\t'|1<<'\n'|1<<'\r'), reg.RCX)
	g.BTQ(reg.RAX, reg.RCX)
	g.JCC(lost)
	g.INCQ(at)
}

// findStop turns the place in a register into the address of its stop.
func (g *generator) findStop(place reg.Register) {
	g.SHLQ(operand.U8(stopShift), place)
	g.ADDQ(stops, place)
}

func (g *generator) count(counter string) {
	g.MOVQ(g.step, reg.RCX)
	g.ADDQ(reg.RCX, field(stop, counter))
}
