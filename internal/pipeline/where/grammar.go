package where

import "github.com/alecthomas/participle/v2/lexer"

// The grammar, from the loosest operator to the tightest. One token decides each
// choice, so that a mistake is reported where it is.

// span is filled in by the parser.
type span struct{ Pos, EndPos lexer.Position }

type disjunction struct {
	span
	Terms []*conjunction `parser:"@@ ('OR' @@)*"`
}

type conjunction struct {
	span
	Terms []*negation `parser:"@@ ('AND' @@)*"`
}

type negation struct {
	span
	Nots    []string    `parser:"@'NOT'*"`
	Subject *sum        `parser:"@@"`
	Compare *comparison `parser:"( @@"`
	Match   *match      `parser:"| @@ )?"`
	Is      *isTest     `parser:"@@?"`
}

type comparison struct {
	Operator string `parser:"@('=' | '==' | '<>' | '!=' | '<' | '<=' | '>' | '>=')"`
	Other    *sum   `parser:"@@"`
}

type match struct {
	Not     bool   `parser:"@'NOT'?"`
	In      []*sum `parser:"( 'IN' '(' @@ (',' @@)* ')'"`
	Between []*sum `parser:"| 'BETWEEN' @@ 'AND' @@"`
	Like    *like  `parser:"| @@ )"`
}

type like struct {
	Operator string `parser:"@('LIKE' | 'ILIKE')"`
	Pattern  *sum   `parser:"@@"`
	Escape   string `parser:"('ESCAPE' @Text)?"`
}

type isTest struct {
	Not      bool   `parser:"'IS' @'NOT'?"`
	Word     string `parser:"( @('NULL' | 'TRUE' | 'FALSE')"`
	Distinct *sum   `parser:"| 'DISTINCT' 'FROM' @@ )"`
}

type sum struct {
	span
	First     *product   `parser:"@@"`
	Operators []string   `parser:"( @('+' | '-')"`
	Rest      []*product `parser:"  @@ )*"`
}

type product struct {
	span
	First     *factor   `parser:"@@"`
	Operators []string  `parser:"( @('*' | '/' | '%')"`
	Rest      []*factor `parser:"  @@ )*"`
}

type factor struct {
	span
	Signs  []string     `parser:"@('-' | '+')*"`
	Number string       `parser:"( @Number"`
	Text   string       `parser:"| @Text"`
	Word   string       `parser:"| @('NULL' | 'TRUE' | 'FALSE')"`
	Group  *disjunction `parser:"| '(' @@ ')'"`
	Named  *named       `parser:"| @@ )"`
	Steps  []*step      `parser:"@@*"`
}

// named is a column, a literal such as DATE '2026-12-24', or a call.
type named struct {
	span
	Name      string         `parser:"@(Name | Quoted)"`
	Text      string         `parser:"( @Text"`
	Call      bool           `parser:"| @'('"`
	Arguments []*disjunction `parser:"  (')' | @@ (',' @@)* ')') )?"`
}

type step struct {
	span
	Field string `parser:"  '.' @(Name | Quoted | Keyword)"`
	Index *sum   `parser:"| '[' @@ ']'"`
}
