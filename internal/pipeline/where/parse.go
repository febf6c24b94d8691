package where

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

var keywords = []string{"AND", "BETWEEN", "FALSE", "ILIKE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}

type syntax struct {
	*participle.Parser[disjunction]
	symbols map[string]lexer.TokenType
}

var grammar = sync.OnceValue(func() syntax {
	tokens := lexer.MustSimple([]lexer.SimpleRule{
		{Name: "Blank", Pattern: `[\s\p{Zs}]+|--.*`},
		{Name: "Number", Pattern: `(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`},
		{Name: "Text", Pattern: `'([^']|'')*'`},
		{Name: "Name", Pattern: `[\pL_][\pL\pM\pN_]*`},
		{Name: "Keyword", Pattern: `[A-Z]+`}, // never matches: markKeyword gives this type
		{Name: "Quoted", Pattern: "\"([^\"]|\"\")*\"|`([^`]|``)*`"},
		{Name: "Symbol", Pattern: `<>|[<>=!]=|&&|\|\||(?s:.)`},
	})
	symbols := tokens.Symbols()
	markKeyword := func(token lexer.Token) (lexer.Token, error) {
		if slices.Contains(keywords, strings.ToUpper(token.Value)) {
			token.Type = symbols["Keyword"]
		}
		return token, nil
	}
	return syntax{participle.MustBuild[disjunction](participle.Lexer(tokens), participle.Map(markKeyword, "Name"),
		participle.Elide("Blank"), participle.CaseInsensitive("Keyword", "Name"), participle.UseLookahead(0)), symbols}
})

func (s syntax) is(token lexer.Token, symbol string) bool { return token.Type == s.symbols[symbol] }

func mistakeAt(text string, offset int, format string, args ...any) error {
	return invalid.Errorf("the condition, at character %d: %s", utf8.RuneCountInString(text[:offset])+1, fmt.Sprintf(format, args...))
}

func (c *Condition) parse() error {
	if len(c.text) > MaxLength {
		return invalid.Errorf("the condition has %d bytes; the limit is %d", len(c.text), MaxLength)
	}
	if !utf8.ValidString(c.text) {
		return invalid.Errorf("the condition is not UTF-8")
	}
	sql := grammar()
	tokens, err := sql.Lex("", strings.NewReader(c.text))
	if err != nil {
		return invalid.Errorf("the condition: %w", err)
	}
	tokens = slices.DeleteFunc(tokens, func(token lexer.Token) bool { return sql.is(token, "Blank") || token.EOF() })
	if len(tokens) == 0 {
		return invalid.Errorf("the condition is empty")
	}
	if err := c.checkNesting(tokens); err != nil {
		return err
	}
	c.canonical = canonical(tokens)
	c.root, err = sql.ParseString("", c.text)
	if wrong, ok := errors.AsType[participle.Error](err); ok {
		return c.explain(tokens, wrong.Position().Offset)
	}
	return err
}

// checkNesting comes before the parser, which recurses.
func (c *Condition) checkNesting(tokens []lexer.Token) error {
	depth := 0
	for _, token := range tokens {
		switch token.Value {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
		if depth > MaxNesting {
			return mistakeAt(c.text, token.Pos.Offset, "brackets are nested more than %d deep", MaxNesting)
		}
	}
	return nil
}

// canonical is stored in exports, and must not change.
func canonical(tokens []lexer.Token) string {
	var text strings.Builder
	previous := "("
	for _, token := range tokens {
		word := token.Value
		if grammar().is(token, "Keyword") && previous != "." {
			word = strings.ToUpper(word)
		}
		isTight := slices.Contains([]string{"(", "[", "."}, previous) || slices.Contains([]string{")", "[", "]", ".", ","}, word)
		if !isTight {
			text.WriteByte(' ')
		}
		text.WriteString(word)
		previous = word
	}
	return text.String()
}

// habits are what people bring from other languages.
var habits = map[string]string{
	"&&": "write AND", "&": "write AND", "||": "write OR", "|": "write OR", "!": "write NOT", "~": "use LIKE",
	"'": "the quote is not closed", `"`: "the quote is not closed", "`": "the quote is not closed",
	"‘": "text goes in plain single quotes", "“": "text goes in plain single quotes",
}

// explain words a syntax error.
func (c *Condition) explain(tokens []lexer.Token, offset int) error {
	at := slices.IndexFunc(tokens, func(token lexer.Token) bool { return token.Pos.Offset >= offset })
	if at < 0 {
		return mistakeAt(c.text, len(c.text), "it ends too early, after %s", brief(tokens[len(tokens)-1].Value))
	}
	token, advice := tokens[at], habits[tokens[at].Value]
	if at > 0 && advice == "" {
		switch strings.ToUpper(tokens[at-1].Value) {
		case "IN":
			advice = "a list goes in round brackets, as in IN (1, 2)"
		case "IS":
			advice = "IS takes NULL, TRUE, FALSE or DISTINCT FROM; values are compared with ="
		}
	}
	if advice != "" {
		advice = "; " + advice
	}
	return mistakeAt(c.text, token.Pos.Offset, "unexpected %s%s", brief(token.Value), advice)
}

// brief shortens a piece of the condition for a message.
func brief(text string) string {
	const most = 60
	text = strings.Join(strings.Fields(text), " ")
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}

// unquoted takes a name or a text out of its quotes, if it has any.
func unquoted(token string) string {
	quote := token[:1]
	if !strings.ContainsAny(quote, "'\"`") {
		return token
	}
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
