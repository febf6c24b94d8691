package fromavro_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

// A shape is a random schema, with a source of encoded values for it.
type shape struct {
	kind, schema string
	value        func() []byte
}

type generator struct {
	*rand.Rand
	names int
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("N", g.names)
}

func (g *generator) text() string {
	return strings.Repeat([]string{"a", "é", "世"}[g.IntN(3)], g.IntN(1<<g.IntN(8)))
}

func (g *generator) shape(depth int) shape {
	primitive := func(kind string, value func() any) shape {
		return shape{kind, `"` + kind + `"`, func() []byte { return wire(value()) }}
	}
	choices := 15
	if depth == 0 {
		choices = 10
	}
	switch name := g.name(); g.IntN(choices) {
	case 0:
		return primitive("null", func() any { return nil })
	case 1:
		return primitive("boolean", func() any { return []byte{byte(g.IntN(2))} })
	case 2:
		return primitive("int", func() any { return int(int32(g.Uint32()) >> g.IntN(32)) })
	case 3:
		return primitive("long", func() any { return int(int64(g.Uint64()) >> g.IntN(64)) })
	case 4:
		return primitive("float", func() any { return g.Float32() })
	case 5:
		return primitive("double", func() any { return g.NormFloat64() })
	case 6:
		return primitive("string", func() any { return g.text() })
	case 7:
		return primitive("bytes", func() any { return g.text() + "\xff" })
	case 8:
		return shape{name, `{"type":"enum","name":"` + name + `","symbols":["A","B","C"]}`, func() []byte { return wire(g.IntN(3)) }}
	case 9:
		return shape{name, `{"type":"fixed","name":"` + name + `","size":4}`, func() []byte { return wire(g.Float32()) }}
	case 10:
		element := g.shape(depth - 1)
		return shape{"array", `{"type":"array","items":` + element.schema + `}`, func() []byte { return g.blocks(element.value) }}
	case 11:
		element := g.shape(depth - 1)
		entry := func() []byte { return wire(g.name(), element.value()) }
		return shape{"map", `{"type":"map","values":` + element.schema + `}`, func() []byte { return g.blocks(entry) }}
	case 12:
		return g.record(depth - 1)
	}
	return g.union(depth - 1)
}

func (g *generator) blocks(element func() []byte) (b []byte) {
	for range g.IntN(3) {
		count, block := 1+g.IntN(3), []byte{}
		for range count {
			block = append(block, element()...)
		}
		if g.IntN(2) == 0 {
			b = wire(b, count, block)
		} else {
			b = wire(b, -count, len(block), block)
		}
	}
	return wire(b, 0)
}

func (g *generator) record(depth int) shape {
	name, children := g.name(), make([]shape, 1+g.IntN(5))
	var fields []string
	for i := range children {
		children[i] = g.shape(depth)
		fields = append(fields, field(g.name(), children[i].schema))
	}
	return shape{name, record(name, fields...), func() []byte {
		b := []byte{}
		for _, child := range children {
			b = append(b, child.value()...)
		}
		return b
	}}
}

func (g *generator) union(depth int) shape {
	var branches []shape
	if g.IntN(2) == 0 {
		branches = append(branches, shape{"null", `"null"`, func() []byte { return nil }})
	}
	for wanted := 1 + g.IntN(3); len(branches) < wanted; {
		if s := g.shape(depth); s.kind != "union" && !slices.ContainsFunc(branches, func(b shape) bool { return b.kind == s.kind }) {
			branches = slices.Insert(branches, g.IntN(len(branches)+1), s)
		}
	}
	var schemas []string
	for _, branch := range branches {
		schemas = append(schemas, branch.schema)
	}
	return shape{"union", "[" + strings.Join(schemas, ",") + "]", func() []byte {
		index := g.IntN(len(branches))
		return wire(index, branches[index].value())
	}}
}

// cell returns a row as the reference library decodes into an interface.
func cell(column arrow.Array, row int) any {
	if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
		return nil
	}
	switch c := column.(type) {
	case *array.Struct:
		fields := map[string]any{}
		for i, f := range c.DataType().(*arrow.StructType).Fields() {
			fields[f.Name] = cell(c.Field(i), row)
			if f.Metadata.FindKey("karrow.avro.branch") >= 0 && fields[f.Name] != nil {
				return fields[f.Name]
			}
		}
		return fields
	case *array.Map:
		entries := map[string]any{}
		for i, end := c.ValueOffsets(row); i < end; i++ {
			entries[c.Keys().ValueStr(int(i))] = cell(c.Items(), int(i))
		}
		return entries
	case *array.List:
		elements := []any{}
		for i, end := c.ValueOffsets(row); i < end; i++ {
			elements = append(elements, cell(c.ListValues(), int(i)))
		}
		return elements
	case *array.Binary:
		return append([]byte{}, c.Value(row)...)
	}
	return column.GetOneForMarshal(row)
}

func TestAgreesWithAPlainLibrary(t *testing.T) {
	for seed := range uint64(300) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		head, tail := g.record(3), g.record(2)
		schema := record("Root", field("head", head.schema), field("tail", tail.schema))
		payloads := make([][]byte, 20)
		for row := range payloads {
			payloads[row] = wire(head.value(), tail.value())
			if row%5 == 2 {
				payloads[row] = payloads[row][:g.IntN(len(payloads[row])+1)]
			}
		}
		reference := avro.MustParse(schema)
		whole, _ := testdecode.Column(t, newDecoder(t, schema, ""), payloads...)
		projected, _ := testdecode.Column(t, newDecoder(t, schema, record("Root", field("tail", tail.schema))), payloads...)
		testdecode.RequirePartsAgree(t, g.Rand, newDecoder(t, schema, ""), payloads...)
		for row, payload := range payloads {
			var want map[string]any
			if _, err := reference.Decode(payload, &want); err != nil {
				require.True(t, whole.IsNull(row) && projected.IsNull(row), "seed %d, row %d: %v", seed, row, err)
				continue
			}
			require.Equal(t, want, cell(whole, row), "seed %d, row %d", seed, row)
			delete(want, "head")
			require.Equal(t, want, cell(projected, row), "seed %d, row %d", seed, row)
		}
	}
}

func FuzzDecode(f *testing.F) {
	type subject struct {
		schema string
		good   []byte
	}
	subjects := []subject{{
		record("Node", field("price", decimal(20, 2)), field("big", logical("bytes", "big-decimal")), field("at", logical("long", "time-micros")),
			field("more", `{"type":"map","values":["null","Node","double",{"type":"array","items":"null"}]}`)),
		wire("\x01", string(wire("\x01", 1)), 5, 1, "k", 2, math.Pi, 0),
	}}
	for seed := range uint64(15) {
		s := (&generator{Rand: rand.New(rand.NewPCG(seed, 1))}).record(3)
		subjects = append(subjects, subject{s.schema, s.value()})
	}
	for i, s := range subjects {
		f.Add(uint8(i), s.good)
	}
	f.Fuzz(func(t *testing.T, choice uint8, payload []byte) {
		s := subjects[int(choice)%len(subjects)]
		column, rejects := testdecode.Column(t, newDecoder(t, s.schema, ""), s.good, wire(payload), s.good)
		require.True(t, column.IsValid(0))
		assert.True(t, array.SliceEqual(column, 0, 1, column, 2, 3))
		assert.Equal(t, len(rejects) == 1, column.IsNull(1))
		if len(rejects) == 0 {
			_, rejects = testdecode.Column(t, newDecoder(t, s.schema, record("Nothing")), wire(payload))
			for _, reject := range rejects { // skipping counts depth from the top
				assert.ErrorContains(t, reject.Err, "levels deep")
			}
		}
	})
}
