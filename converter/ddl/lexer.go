package ddl

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	symbolToken
	backtickToken
	singleQuoteToken
	doubleQuoteToken
)

type token struct {
	kind tokenKind
	// text is without quotes and escapes.
	text string
	at   int
}

func (t token) String() string {
	if t.kind == endToken {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

// is reports whether the token is a symbol, or a keyword in any letter case.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

var (
	blanks       = regexp.MustCompile(`\A(?:[\s\pZ]+|(?:--|#|//)[^\r\n]*|(?s:/\*.*?\*/))*`)
	backticked   = regexp.MustCompile("\\A`(?:[^`]|``)*`")
	singleQuoted = regexp.MustCompile(`\A'(?:[^'\\]|''|\\.)*'`)

	singleQuoteEscapes = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`)
)

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// lex returns the first token of source from position at, and the position after it.
func lex(source string, at int) (token, int, error) {
	if r, _ := utf8.DecodeRuneInString(source[at:]); !isWordRune(r) {
		at += len(blanks.FindString(source[at:]))
	}
	rest := source[at:]
	found := func(kind tokenKind, written, text string) (token, int, error) {
		if written == "" {
			return token{}, at, errorAt(source, at, "this %c is not closed, or an escape in it is wrong", rest[0])
		}
		return token{kind, text, at}, at + len(written), nil
	}
	inside := func(quoted string) string { return quoted[min(1, len(quoted)):max(len(quoted)-1, 0)] }

	switch first, size := utf8.DecodeRuneInString(rest); {
	case rest == "":
		return token{at: at}, at, nil
	case isWordRune(first):
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isWordRune))]
		return found(wordToken, word, word)
	case first == '`':
		written := backticked.FindString(rest)
		return found(backtickToken, written, strings.ReplaceAll(inside(written), "``", "`"))
	case first == '\'':
		written := singleQuoted.FindString(rest)
		return found(singleQuoteToken, written, singleQuoteEscapes.Replace(inside(written)))
	case first == '"':
		written, _ := strconv.QuotedPrefix(rest)
		text, _ := strconv.Unquote(written)
		return found(doubleQuoteToken, written, text)
	case strings.HasPrefix(rest, "/*"):
		return token{}, at, errorAt(source, at, "this comment is not closed")
	case strings.ContainsRune("‘’“”", first):
		return token{}, at, errorAt(source, at, "%c is a typographic quote; type a plain one", first)
	default:
		return found(symbolToken, rest[:size], rest[:size])
	}
}

func errorAt(source string, at int, format string, args ...any) *Error {
	before := source[:at]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(line), Reason: fmt.Sprintf(format, args...)}
}
