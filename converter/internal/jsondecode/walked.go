package jsondecode

import (
	"encoding/binary"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	// recordsBeforeRoute spares the route for a binding that is hardly used.
	recordsBeforeRoute = 8
	// maxRest is the most records that go the general way because walks have failed.
	maxRest = 64
)

// A walker is the quick way for records that are as expected: a vectorized walk checks
// the syntax and finds the values, which are then appended without a look at the rest.
// It gives up at anything else, errors included, and leaves that record to the general way.
type walker struct {
	route *jsonscan.Route
	// nodes has an entry for each place that reports tokens.
	nodes []*node
	// rest counts the records until the next walk, and failures sets its length.
	rest, failures int
}

func (b *Binding) makeRoute() {
	b.route = jsonscan.NewRoute()
	b.nodes = make([]*node, b.route.Len())
	b.describe(b.root, jsonscan.Top)
}

func (b *Binding) describe(n *node, place jsonscan.Place) {
	if place == jsonscan.Nowhere {
		return
	}
	n.place = place
	b.nodes = append(b.nodes, make([]*node, b.route.Len()-len(b.nodes))...)
	b.nodes[place] = n
	rule := jsonscan.Opaque(jsonscan.AnyKind)
	switch n.kind {
	case int64Kind, smallIntKind:
		rule.Digits = jsonscan.Digits{Whole: fastIntDigits}
	case float64Kind:
		rule.Digits = jsonscan.Digits{Whole: fastFloatDigits, Fraction: fastFloatDigits, Total: fastFloatDigits}
	case listKind:
		rule.Takes, rule.Element = jsonscan.Array|jsonscan.Null, b.route.Add()
		b.describe(n.children[0], rule.Element)
	case structKind:
		rule.Takes, rule.Other = jsonscan.Object|jsonscan.Null, jsonscan.Nowhere
		b.describeKeys(n)
	}
	if n == b.root {
		rule.Takes = jsonscan.Object
	}
	b.route.SetRule(place, rule)
}

func (b *Binding) describeKeys(n *node) {
	for _, k := range n.keys.slots {
		switch {
		case k == nil:
		case k.field != nil:
			b.describe(k.field, b.route.AddMember(n.place, k.name))
		default:
			b.describeSkipped(n, k)
		}
	}
}

// describeSkipped lets walks pass over a name that a struct has no column for.
func (b *Binding) describeSkipped(n *node, k *key) {
	isCollected := n.others != nil && !k.unneeded
	if n.place == jsonscan.Nowhere || isCollected {
		return
	}
	rule := jsonscan.Opaque(0)
	if b.options.Strict && !k.unneeded {
		rule.Takes = jsonscan.Null // anything else may be a new field
	}
	b.route.SetRule(b.route.AddMember(n.place, k.name), rule)
}

// walked reports whether it has appended the record. If not, it has changed nothing.
func (b *Binding) walked(payload []byte) bool {
	if b.rest > 0 {
		b.rest--
		return false
	}
	if b.route == nil {
		b.makeRoute()
	}
	row, text := b.root.column.Len(), b.route.Pad(payload)
	tokens, ok := b.route.Walk(text)
	if ok && b.appendTokens(text, tokens) {
		b.failures = 0
		return true
	}
	if ok {
		b.root.column.Truncate(row)
	}
	b.rest, b.failures = b.failures, min(b.failures+1, maxRest)
	return false
}

func (b *Binding) appendTokens(record []byte, tokens []jsonscan.Token) bool {
	b.budget = b.allowance.For(len(record))
	text, loaded := record[:cap(record)], false
	for i := range tokens {
		token := &tokens[i] // A copy would stall on the stores that wrote it.
		n := b.nodes[token.Place]
		column, start, end := n.column, int(token.Start), int(token.End)
		isLevel := column.Len() == n.pacer.Len() && column.Len() >= 0
		if !isLevel && !n.seek() {
			return false
		}
		if n.isElement && !b.budget.Spend(1, column) {
			return false
		}
		switch n.kind {
		case stringKind:
			if token.Kind == jsonscan.Text {
				column.AppendBytes(text[start+1 : end-1])
				continue
			}
		case int64Kind, smallIntKind:
			if token.Kind != jsonscan.Integer {
				break
			}
			v := withSign(text[start], digitsBefore(text, end, int(token.Whole)))
			if n.kind == int64Kind {
				column.AppendInt64(v)
				continue
			}
			if v >= n.least && (v < 0 || uint64(v) <= n.most) {
				column.AppendInt(v)
				continue
			}
		case float64Kind:
			if token.Kind == jsonscan.Fraction || token.Kind == jsonscan.Integer {
				column.AppendFloat64(usualFloat(text, start, end, int(token.Whole)))
				continue
			}
		case boolKind:
			if token.Kind == jsonscan.Bool {
				column.AppendBool(text[start] == 't')
				continue
			}
		case timeKind:
			if token.Kind == jsonscan.Text {
				v, err := n.time.Read(text[start+1 : end-1])
				if err != nil {
					return false
				}
				column.AppendInt(v)
				continue
			}
		case structKind:
			if token.Kind == jsonscan.Object {
				column.EndStruct()
				continue
			}
		case listKind:
			if token.Kind == jsonscan.Array {
				column.EndList()
				continue
			}
		}
		if token.Kind == jsonscan.Null {
			column.AppendNull()
			continue
		}
		if !loaded {
			_, _ = b.Load(record) // It refuses nothing that a walk passes.
			b.hashes, loaded = b.hashes[:0], true
		}
		if _, err := b.value(n, start); err != nil {
			return false
		}
	}
	return true
}

// seek readies a column, and those around it, for the value that comes next. It reports
// false if the batch is full, or if the column has that value already, from a repeated key.
func (n *node) seek() bool {
	switch {
	case n.parent == nil:
		return true
	case !n.parent.seek():
		return false
	case n.isElement:
		return true
	}
	row := n.parent.column.Len()
	return n.column.Len() <= row && n.parent.column.Seek(n.column, row)
}

// adopt links a node and all under it to what they are in.
func (n *node) adopt(pacer *typed.Column) {
	n.pacer = pacer
	for _, child := range n.children {
		child.parent, child.isElement = n, n.kind != structKind
		if child.isElement {
			child.adopt(child.column)
		} else {
			child.adopt(pacer)
		}
	}
}

func withSign[T int64 | float64](first byte, v T) T {
	if first == '-' {
		return -v
	}
	return v
}

// usualFloat reads a number of at most fastFloatDigits digits.
func usualFloat(text []byte, start, end, whole int) float64 {
	point := afterSign(text[start], start) + whole
	v, places := digitsBefore(text, point, whole), max(end-point-1, 0)
	if places > 0 {
		v = v*int64(powersOfTen[places]) + digitsBefore(text, end, places)
	}
	return withSign(text[start], float64(v)/powersOfTen[places])
}

// digitsBefore reads the count digits that end at end, eight at a time.
func digitsBefore(text []byte, end, count int) int64 {
	at, odd := end-count, (count-1)&7+1
	v := eightDigits(binary.LittleEndian.Uint64(text[at:at+8]) << ((64 - 8*odd) & 63))
	for at += odd; at < end; at += 8 {
		v = v*1e8 + eightDigits(binary.LittleEndian.Uint64(text[at:at+8]))
	}
	return v
}

// eightDigits joins neighbours into pairs, fours and then the whole. A zero byte counts as the digit 0.
func eightDigits(word uint64) int64 {
	word &= 0x0f0f0f0f0f0f0f0f
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64((word*10_000 + word>>32) & 0xffffffff)
}
