// Package shellword spells text that users are to paste into a command line.
package shellword

import "strings"

// Quote makes one word of any text, for a POSIX shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
