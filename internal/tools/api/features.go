package main

import (
	"fmt"
	"go/types"
	"strings"
)

// features gives a line for each thing in pkg that a program can rely on. A
// compatible change only adds lines.
func features(pkg *types.Package) []string {
	l := lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.text(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.text(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object))
		case *types.TypeName:
			l.addType(object)
		}
	}
	return l.lines
}

type lister struct {
	pkg   *types.Package
	lines []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, shortPath(l.pkg)+": "+fmt.Sprintf(format, args...)+"\n")
}

func (l *lister) addType(object *types.TypeName) {
	name := object.Name()
	if object.IsAlias() {
		l.add("type %s = %s", name, l.text(types.Unalias(object.Type())))
		return
	}
	switch underlying := object.Type().Underlying().(type) {
	case *types.Interface:
		// One line for all: a further method would break users' implementations.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+l.signature(method))
		}
		l.add("type %s interface { %s }", name, strings.Join(methods, "; "))
	case *types.Struct:
		l.add("type %s struct", name)
		if types.Comparable(underlying) {
			l.add("type %s struct, comparable", name)
		}
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				l.add("type %s struct, %s", name, strings.TrimSpace(field.Name()+" "+l.text(field.Type())+" "+underlying.Tag(i)))
			}
		}
	default:
		l.add("type %s %s", name, l.text(underlying))
	}
	l.addMethods(object)
}

func (l *lister) addMethods(object *types.TypeName) {
	ofValue := types.NewMethodSet(object.Type())
	for selection := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		method, receiver := selection.Obj(), "*"+object.Name()
		if ofValue.Lookup(method.Pkg(), method.Name()) != nil {
			receiver = object.Name()
		}
		if method.Exported() {
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method))
		}
	}
}

// signature leaves out the names of parameters, which callers do not depend on.
func (l *lister) signature(function types.Object) string {
	signature, _ := function.Type().(*types.Signature)
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for variable := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", variable.Type()))
		}
		return types.NewTuple(variables...)
	}
	bare := types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	return strings.TrimPrefix(l.text(bare), "func")
}

func (l *lister) text(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == l.pkg {
			return ""
		}
		return shortPath(other)
	})
}

func shortPath(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), "github.com/karrow-go/karrow/")
}
