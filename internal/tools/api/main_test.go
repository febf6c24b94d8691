package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func featuresOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return features(pkg)
}

func TestBreakingChangesAreRefusedEvenWhenAdding(t *testing.T) {
	for before, after := range map[string]string{
		"func F() {}":                   "func f() {}",
		"func F(int) {}":                "func F(...int) {}",
		"const C = 1":                   "const C = 2",
		"type I interface{ A() }":       "type I interface{ A(); B() }",
		"type S struct{ A int }":        "type S struct{ A int64 }",
		"type S struct{ A bool }":       "type S struct{ A bool; b []int }",
		"type S struct{ A int `x` }":    "type S struct{ A int `y` }",
		"type T int; func (T) M() {}":   "type T int; func (*T) M() {}",
		"type T int; func (*T) M()  {}": "type T int",
	} {
		assert.ErrorContains(t, compare(featuresOf(t, before), featuresOf(t, after), true), "breaks users", after)
	}
}

func TestAdditionsMustBeRecorded(t *testing.T) {
	before := featuresOf(t, "type S struct{ A int }; func F(a int) {}")
	assert.NoError(t, compare(before, featuresOf(t, "type S struct{ A, b int }; func F(renamed int) {}"), false))

	after := featuresOf(t, "type S struct{ A, B int }; func F(a int) {}")
	assert.ErrorContains(t, compare(before, after, false), "type S struct, B int")
	assert.NoError(t, compare(before, after, true))
}
