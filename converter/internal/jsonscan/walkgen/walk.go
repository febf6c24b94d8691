package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (g *generator) walk() {
	g.Function("walkVectors")
	g.SignatureExpr("func(r *byte, record []byte, step int64) int")
	g.begin()
	g.value()
	g.passed()
	g.member()
	g.otherValues()
	g.exponent()
	g.element()
	g.finish()
	for i := 0; i < len(g.rare); i++ { //nolint:intrange // rare code adds more
		g.rare[i]()
	}
}

func (g *generator) begin() {
	g.record, g.step = operand.NewParamAddr("record_base", 8), operand.NewParamAddr("step", 32)
	g.tokensEnd, g.frames = g.AllocLocal(8), g.AllocLocal(maxDepth*frameSize)
	g.MOVQ(operand.NewParamAddr("r", 0), route)
	g.MOVQ(g.record, at)
	g.MOVQ(operand.NewParamAddr("record_len", 16), end)
	g.ADDQ(at, end)
	g.MOVQ(field(route, "Route_stops"), stops)
	g.MOVQ(field(route, "Route_tokens"), token)
	g.IMUL3Q(operand.U8(tokenSize), field(route, "Route_tokens").Offset(8), reg.RAX)
	g.ADDQ(token, reg.RAX)
	g.MOVQ(reg.RAX, g.tokensEnd)
	g.LEAQ(g.frames, frame)
	g.LEAQ(memory(stops, top<<stopShift), stop)
	g.MOVQ(stop, container)
	g.MOVQ(operand.I32(atTop), position)
	repeat := func(c byte, vector reg.Register) {
		g.MOVL(operand.U32(c), reg.EAX)
		g.VMOVD(reg.EAX, reg.X0)
		g.VPBROADCASTB(reg.X0, vector)
	}
	repeat('"', quotes)
	repeat('\\', backslashes)
	repeat(' ', spaces)
	repeat(0x80-'0', digitBias) // makes digits the least signed bytes
	repeat(0x80+9, lastDigit)
}

func (g *generator) value() {
	g.Label("value")
	g.space()
	g.count("stop_visits")
	g.MOVQ(at, start)
	g.is('"')
	g.JNE(operand.LabelRef("notText"))
	g.MOVL(operand.U32(kindText), reg.EBX)
	g.quoted(true)
}

// passed judges and reports the value that has just ended, and goes on in its container.
func (g *generator) passed() {
	g.Label("passed")
	g.CMPQ(at, end)
	g.JA(lost)
	g.TESTB(reg.BL, rule(stop, "Takes"))
	g.JZ(lost)
	g.TESTB(reg.BL, rule(stop, "Reports"))
	g.JZ(operand.LabelRef("reported"))
	g.CMPQ(token, g.tokensEnd)
	g.JAE(lost)
	g.MOVWLZX(field(stop, "stop_place"), reg.EAX)
	g.MOVW(reg.AX, field(token, "Token_Place"))
	g.MOVW(reg.BX, field(token, "Token_Kind"))
	g.SUBQ(g.record, start)
	g.MOVL(reg.R14L, field(token, "Token_Start"))
	g.MOVQ(at, reg.RAX)
	g.SUBQ(g.record, reg.RAX)
	g.MOVL(reg.EAX, field(token, "Token_End"))
	g.ADDQ(operand.U8(tokenSize), token)
	g.Label("reported")
	g.TESTQ(position, position)
	g.JS(operand.LabelRef("notInObject"))
	g.LEAQ(field(stop, "stop_after"), reg.RDX)
}

// member goes to the next value of an object, or out of it, with the hint that DX points to.
func (g *generator) member() {
	g.Label("member")
	g.VMOVDQU(memory(at, 0), reg.Y0)
	g.VPCMPEQB(field(reg.RDX, "hint_text"), reg.Y0, reg.Y1)
	g.VPMOVMSKB(reg.Y1, reg.EAX)
	g.ANDNL(field(reg.RDX, "hint_mask"), reg.EAX, reg.EAX)
	g.JNZ(g.aside("unexpected", g.unexpectedMember))
	g.MOVWLZX(field(reg.RDX, "hint_size"), reg.EAX)
	g.ADDQ(reg.RAX, at)
	g.MOVWQZX(field(reg.RDX, "hint_next"), stop)
	g.Label("found")
	g.CMPQ(stop, operand.U32(objectEnd))
	g.JEQ(g.aside("objectEnd", func() { g.leave(kindObject) }))
	g.findStop(stop)
	g.CMPL(reg.R10L, rule(stop, "LastPosition"))
	g.JGT(lost)
	g.INCQ(position)
	g.goTo("value")
}

// unexpectedMember reads what the hint did not match, and makes that the hint. Y0 holds its text.
func (g *generator) unexpectedMember() {
	g.MOVQ(at, start)
	g.space()
	g.is('}')
	g.JEQ(g.aside("brace", func() {
		g.INCQ(at)
		g.MOVQ(operand.U32(objectEnd), stop)
		g.goTo("learn")
	}))
	g.TESTQ(position, position)
	g.JZ(operand.LabelRef("name"))
	g.is(',')
	g.JNE(lost)
	g.INCQ(at)
	g.space()
	g.Label("name")
	g.is('"')
	g.JNE(lost)
	g.LEAQ(memory(at, 1), reg.RBX)
	g.quoted(false)
	g.lookUp()
	g.space()
	g.is(':')
	g.JNE(lost)
	g.INCQ(at)
	g.space()

	g.Label("learn")
	g.MOVQ(at, reg.RAX)
	g.SUBQ(start, reg.RAX)
	g.CMPQ(reg.RAX, operand.U8(vectorSize))
	g.JA(operand.LabelRef("found"))
	g.VMOVDQU(reg.Y0, field(reg.RDX, "hint_text"))
	g.MOVW(reg.AX, field(reg.RDX, "hint_size"))
	g.MOVW(reg.R8W, field(reg.RDX, "hint_next"))
	g.MOVQ(operand.I32(-1), reg.RCX)
	g.BZHIL(reg.EAX, reg.ECX, reg.ECX)
	g.MOVL(reg.ECX, field(reg.RDX, "hint_mask"))
	g.goTo("found")
}

// lookUp puts into stop the place of the name that starts at BX and has just ended.
func (g *generator) lookUp() {
	name, size, slot, candidate, offset := reg.RBX, reg.RCX, start, reg.RDX, at
	borrowed := []reg.Register{slot, candidate, offset}
	saved := g.AllocLocal(8 * len(borrowed))
	g.MOVWQZX(rule(container, "Other"), stop)
	g.CMPB(field(container, "stop_hasMembers"), operand.U8(0))
	g.JEQ(operand.LabelRef("lookedUp"))
	for i, register := range borrowed {
		g.MOVQ(register, saved.Offset(8*i))
	}
	g.LEAQ(memory(at, -1), size)
	g.SUBQ(name, size)
	g.hash(name, size, slot)

	g.Label("probe")
	g.MOVQ(field(route, "Route_slots"), reg.RAX)
	g.MOVWQZX(memory(reg.RAX, 0).Idx(slot, 2), candidate)
	g.TESTQ(candidate, candidate)
	g.JZ(operand.LabelRef("restore"))
	nextSlot := g.aside("nextSlot", func() {
		g.INCQ(slot)
		g.CMPQ(slot, field(route, "Route_slots").Offset(8))
		g.JB(operand.LabelRef("probe"))
		g.XORQ(slot, slot)
		g.goTo("probe")
	})
	g.findStop(candidate)
	g.MOVWLZX(field(candidate, "stop_parent"), reg.EAX)
	g.CMPW(reg.AX, field(container, "stop_place"))
	g.JNE(nextSlot)
	g.MOVWQZX(field(candidate, "stop_nameSize"), reg.RAX)
	g.CMPQ(reg.RAX, size)
	g.JNE(nextSlot)
	g.XORQ(offset, offset)
	compare := g.here("compare")
	g.MOVL(field(candidate, "stop_nameAt"), reg.EAX)
	g.ADDQ(field(route, "Route_names"), reg.RAX)
	g.VMOVDQU(memory(reg.RAX, 0).Idx(offset, 1), reg.Y1)
	g.VPCMPEQB(memory(name, 0).Idx(offset, 1), reg.Y1, reg.Y1)
	g.VPMOVMSKB(reg.Y1, reg.EAX)
	g.NOTL(reg.EAX)
	g.TZCNTL(reg.EAX, reg.EAX)
	g.ADDQ(reg.RAX, offset)
	g.CMPQ(offset, size)
	g.JB(g.aside("unsettled", func() {
		g.is(vectorSize)
		g.JEQ(compare)
		g.JMP(nextSlot)
	}))
	g.MOVWQZX(field(candidate, "stop_place"), stop)
	g.Label("restore")
	for i, register := range borrowed {
		g.MOVQ(saved.Offset(8*i), register)
	}
	g.Label("lookedUp")
}

// hash finds the first slot to try, as Route.slot does. It uses AX and DX.
func (g *generator) hash(name, size, slot reg.Register) {
	// Both the short and the long way are taken, as the length is hard to predict.
	g.XORL(reg.EAX, reg.EAX)
	g.LEAQ(memory(size, -8), reg.RDX)
	g.CMPQ(size, operand.U8(8))
	g.CMOVQCS(reg.RAX, reg.RDX)
	g.RORXQ(operand.U8(64-43), memory(name, 0).Idx(reg.RDX, 1), slot)
	g.SHRQ(operand.U8(1), reg.RDX)
	g.RORXQ(operand.U8(64-21), memory(name, 0).Idx(reg.RDX, 1), reg.RDX)
	g.ADDQ(reg.RDX, slot)
	g.ADDQ(memory(name, 0), slot)
	g.IMUL3Q(operand.U8(8), size, reg.RAX)
	g.BZHIQ(reg.RAX, memory(name, 0), reg.RAX)
	g.CMPQ(size, operand.U8(8))
	g.CMOVQCS(reg.RAX, slot)

	g.MOVQ(slot, reg.RAX)
	g.SHRQ(operand.U8(32), reg.RAX)
	g.XORQ(reg.RAX, slot)
	g.MOVWQZX(field(container, "stop_place"), reg.RAX)
	g.SHLQ(operand.U8(20), reg.RAX)
	g.ADDQ(reg.RAX, slot)
	g.MOVQ(operand.U64(hashFactor), reg.RAX)
	g.IMULQ(reg.RAX, slot)
	g.MOVQ(field(route, "Route_shift"), reg.RAX)
	g.SHRXQ(reg.RAX, slot, slot)
}

func (g *generator) otherValues() {
	g.Label("notText")
	g.is('9')
	g.JA(g.aside("notNumber", func() {
		g.is('{')
		g.JEQ(g.aside("object", g.object))
		g.is('[')
		g.JEQ(g.aside("array", g.array))
		g.word()
	}))
	g.number()
}

func (g *generator) object() {
	g.enter(0)
	g.count("stop_objects")
	g.LEAQ(field(stop, "stop_first"), reg.RDX)
	g.goTo("member")
}

func (g *generator) array() {
	g.enter(inArray)
	g.MOVWQZX(rule(container, "Element"), stop)
	g.findStop(stop)
	g.space()
	g.is(']')
	g.JNE(operand.LabelRef("value"))
	g.goTo("arrayEnd")
}

func (g *generator) enter(firstPosition int32) {
	g.LEAQ(g.frames.Offset(maxDepth*frameSize), reg.RAX)
	g.CMPQ(frame, reg.RAX)
	g.JAE(lost)
	for i, register := range []reg.Register{container, position, start} {
		g.MOVQ(register, memory(frame, 8*i))
	}
	g.ADDQ(operand.U8(frameSize), frame)
	g.MOVQ(stop, container)
	g.MOVQ(operand.I32(firstPosition), position)
	g.INCQ(at)
}

func (g *generator) leave(kind uint32) {
	g.MOVQ(container, stop)
	g.SUBQ(operand.U8(frameSize), frame)
	for i, register := range []reg.Register{container, position, start} {
		g.MOVQ(memory(frame, 8*i), register)
	}
	g.MOVL(operand.U32(kind), reg.EBX)
	g.goTo("passed")
}

// element goes to the next value of an array, or out of it.
func (g *generator) element() {
	g.Label("notInObject")
	g.CMPQ(position, operand.I8(atTop))
	g.JEQ(operand.LabelRef("finish"))
	g.space()
	g.is(']')
	g.JEQ(operand.LabelRef("arrayEnd"))
	g.is(',')
	g.JNE(lost)
	g.INCQ(at)
	g.goTo("value")
	g.Label("arrayEnd")
	g.INCQ(at)
	g.leave(kindArray)
}

func (g *generator) finish() {
	result := operand.NewParamAddr("ret", 40)
	g.Label("finish")
	g.CMPQ(at, end)
	g.JB(g.aside("trailing", func() {
		g.MOVBLZX(memory(at, 0), reg.EAX)
		g.is(' ')
		g.JA(lost)
		g.passBlank()
		g.goTo("finish")
	}))
	g.SUBQ(field(route, "Route_tokens"), token)
	g.MOVL(operand.U32(1<<32/tokenSize+1), reg.EAX) // divides, by multiplying
	g.IMULQ(reg.RAX, token)
	g.SHRQ(operand.U8(32), token)
	g.MOVQ(token, result)
	g.VZEROUPPER()
	g.RET()
	g.Label(string(lost))
	g.MOVQ(operand.I32(-1), result)
	g.VZEROUPPER()
	g.RET()
}
