package main

import (
	"encoding/binary"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// quoted passes over a string, from its opening quote. It uses AX and CX.
func (g *generator) quoted(takesEscapes bool) {
	g.INCQ(at)
	scan := g.here("scan")
	g.needInput()
	g.VMOVDQU(memory(at, 0), reg.Y1)
	g.VPCMPEQB(reg.Y1, quotes, reg.Y2)
	g.VPCMPEQB(reg.Y1, backslashes, reg.Y3)
	g.VPCMPGTB(reg.Y1, spaces, reg.Y1) // controls, and bytes beyond ASCII
	g.VPOR(reg.Y2, reg.Y3, reg.Y2)
	g.VPOR(reg.Y1, reg.Y2, reg.Y1)
	g.VPMOVMSKB(reg.Y1, reg.EAX)
	g.TZCNTL(reg.EAX, reg.EAX)
	g.JCS(g.aside("longer", func() {
		g.ADDQ(operand.U8(vectorSize), at)
		g.JMP(scan)
	}))
	g.LEAQ(memory(at, 1).Idx(reg.RAX, 1), at)
	g.CMPB(memory(at, -1), operand.U8('"'))
	g.JNE(g.aside("special", func() {
		g.DECQ(at)
		if takesEscapes {
			g.CMPB(memory(at, 0), operand.U8('\\'))
			g.JEQ(g.aside("escape", func() { g.escape(scan) }))
		}
		g.runes(scan)
	}))
}

func (g *generator) escape(scan operand.LabelRef) {
	g.ORL(operand.U32(kindUnusual), reg.EBX)
	g.MOVBLZX(memory(at, 1), reg.EAX)
	g.ADDQ(operand.U8(2), at)
	for _, c := range []byte(`"\/nrtbf`) {
		g.is(c)
		g.JEQ(scan)
	}
	g.is('u')
	g.JNE(lost)
	for i := range 4 {
		isHex := g.newLabel("hex")
		g.MOVBLZX(memory(at, i), reg.EAX)
		g.LEAL(memory(reg.RAX, -'0'), reg.ECX)
		g.CMPL(reg.ECX, operand.U8(9))
		g.JBE(isHex)
		g.ORL(operand.U8(0x20), reg.EAX)
		g.SUBL(operand.U8('a'), reg.EAX)
		g.CMPL(reg.EAX, operand.U8('f'-'a'))
		g.JA(lost)
		g.Label(string(isHex))
	}
	g.ADDQ(operand.U8(4), at)
	g.JMP(scan)
}

// runes passes over one or more characters of several bytes, if they are UTF-8.
func (g *generator) runes(scan operand.LabelRef) {
	next := g.here("rune")
	g.MOVL(memory(at, 0), reg.ECX)
	sequence := func(size uint8, mask, marks uint32, checkRange func()) {
		other := g.newLabel("otherSize")
		g.MOVL(reg.ECX, reg.EAX)
		g.ANDL(operand.U32(mask), reg.EAX)
		g.CMPL(reg.EAX, operand.U32(marks))
		g.JNE(other)
		checkRange()
		g.ADDQ(operand.U8(size), at)
		g.needInput()
		g.CMPB(memory(at, 0), operand.U8(0x80))
		g.JAE(next)
		g.JMP(scan)
		g.Label(string(other))
	}
	sequence(2, 0xc0e0, 0x80c0, func() {
		g.TESTB(operand.U8(0x1e), reg.CL)
		g.JZ(lost) // one byte would do
	})
	sequence(3, 0xc0c0f0, 0x8080e0, func() {
		g.ANDL(operand.U32(0x200f), reg.ECX)
		g.JZ(lost) // two would do
		g.CMPL(reg.ECX, operand.U32(0x200d))
		g.JEQ(lost) // a surrogate
	})
	sequence(4, 0xc0c0c0f8, 0x808080f0, func() {
		g.BSWAPL(reg.ECX)
		g.ANDL(operand.U32(0x07300000), reg.ECX)
		g.JZ(lost) // three would do
		g.CMPL(reg.ECX, operand.U32(0x04000000))
		g.JA(lost) // beyond the last plane
	})
	g.JMP(lost)
}

// word passes over null, true or false, whose first byte is in AX.
func (g *generator) word() {
	spelled := func(text string) operand.U32 { return operand.U32(binary.LittleEndian.Uint32([]byte(text))) }
	g.CMPL(memory(at, 0), spelled("null"))
	g.JEQ(g.aside("null", func() {
		g.ADDQ(operand.U8(4), at)
		g.MOVL(operand.U32(kindNull), reg.EBX)
		g.goTo("passed")
	}))
	// No branch tells true from false, as it could not be predicted.
	g.XORL(reg.ECX, reg.ECX)
	g.MOVL(spelled("true"), reg.EDX)
	g.MOVL(spelled("false"[1:]), reg.EBX)
	g.is('f')
	g.SETEQ(reg.CL)
	g.CMOVLEQ(reg.EBX, reg.EDX)
	g.LEAQ(memory(at, 4).Idx(reg.RCX, 1), at)
	g.CMPL(memory(at, -4), reg.EDX)
	g.JNE(lost)
	g.MOVL(operand.U32(kindBool), reg.EBX)
	g.goTo("passed")
}

// number passes over a number whose first byte is in AX.
func (g *generator) number() {
	g.is('-')
	g.JEQ(g.aside("minus", func() {
		g.INCQ(at)
		g.goTo("unsigned")
	}))
	g.Label("unsigned")
	g.VPADDB(memory(at, 0), digitBias, reg.Y1)
	g.VPCMPGTB(lastDigit, reg.Y1, reg.Y1)
	g.VPMOVMSKB(reg.Y1, reg.EDX) // a bit for each byte that is no digit
	g.TZCNTL(reg.EDX, reg.ECX)
	g.LEAL(memory(reg.RCX, -1), reg.EAX)
	g.CMPL(reg.EAX, operand.U8(vectorSize-2))
	g.JAE(lost)
	g.MOVL(reg.ECX, reg.EBX)
	g.SHLL(operand.U8(8), reg.EBX)
	g.CMPB(memory(at, 0), operand.U8('0'))
	g.JEQ(g.aside("zero", func() {
		g.TESTL(reg.EAX, reg.EAX)
		g.JNZ(lost)
		g.goTo("afterWhole")
	}))
	g.CMPB(digits("Whole"), reg.CL) // the borrow becomes the mark
	g.SBBL(reg.EAX, reg.EAX)
	g.ANDL(operand.U32(kindUnusual), reg.EAX)
	g.ORL(reg.EAX, reg.EBX)
	g.Label("afterWhole")
	g.ADDQ(reg.RCX, at)
	g.ORL(operand.U8(kindInteger), reg.EBX)
	g.CMPB(memory(at, 0), operand.U8('.'))
	g.JEQ(g.aside("fraction", g.fraction))
	g.endDigits()
}

// fraction goes on from the point. CX has the number of digits before it.
func (g *generator) fraction() {
	g.XORL(operand.U8(kindInteger|kindFraction), reg.EBX)
	g.BLSRL(reg.EDX, reg.EDX)
	g.JZ(lost)
	g.TZCNTL(reg.EDX, reg.EDX)
	g.DECL(reg.EDX)
	g.MOVL(reg.EDX, reg.EAX) // all the digits
	g.SUBL(reg.ECX, reg.EDX) // those after the point
	g.JZ(lost)
	g.MOVQ(at, reg.RCX)
	g.LEAQ(memory(at, 1).Idx(reg.RDX, 1), at)
	unusual := g.aside("unusual", func() {
		g.ORL(operand.U32(kindUnusual), reg.EBX)
		g.endDigits()
	})
	g.CMPB(reg.AL, digits("Total"))
	g.JA(unusual)
	again := g.here("places")
	g.CMPB(reg.DL, digits("Fraction"))
	g.JA(g.aside("lastZero", func() {
		g.CMPB(memory(reg.RCX, 0).Idx(reg.RDX, 1), operand.U8('0'))
		g.JNE(unusual)
		g.DECL(reg.EDX)
		g.JMP(again)
	}))
	g.endDigits()
}

// endDigits ends a number, after any exponent.
func (g *generator) endDigits() {
	g.MOVBLZX(memory(at, 0), reg.EAX)
	g.ORL(operand.U8(0x20), reg.EAX)
	g.is('e')
	g.JNE(operand.LabelRef("passed"))
	g.goTo("exponent")
}

func (g *generator) exponent() {
	g.Label("exponent")
	g.MOVB(operand.U8(kindFraction|kindUnusual), reg.BL)
	g.INCQ(at)
	g.MOVBLZX(memory(at, 0), reg.EAX)
	g.is('+')
	g.JEQ(operand.LabelRef("sign"))
	g.is('-')
	g.JNE(operand.LabelRef("power"))
	g.Label("sign")
	g.INCQ(at)
	g.Label("power")
	g.MOVQ(at, reg.RCX)
	digit := g.here("digit")
	done := g.aside("powerEnd", func() {
		g.CMPQ(at, reg.RCX)
		g.JEQ(lost)
		g.goTo("passed")
	})
	g.CMPQ(at, end)
	g.JAE(done)
	g.MOVBLZX(memory(at, 0), reg.EAX)
	g.SUBL(operand.U8('0'), reg.EAX)
	g.is(9)
	g.JA(done)
	g.INCQ(at)
	g.JMP(digit)
}
