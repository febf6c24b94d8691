package lake

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// nullFolder is Hive's name for null, which readers know.
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
	// maxNameBytes is the longest name that file systems take.
	maxNameBytes = 255
)

// Escape makes users' text one name in a path, which readers turn back. Letters beyond
// ASCII stay as they are: Spark would take each escaped byte for a character.
func Escape(text string) string {
	var name strings.Builder
	for i := range len(text) {
		c := text[i]
		isPlain := c >= 0x80 || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '-' || c == '_'
		if isPlain || c == '.' && text[i:] != ".parquet" { // A glob for files would find the folder.
			name.WriteByte(c)
		} else {
			fmt.Fprintf(&name, "%%%02X", c)
		}
	}
	return name.String()
}

// EscapeFirst is for an escaped name that readers would take for something else by its start.
func EscapeFirst(name string) string {
	if name[0] == '%' {
		return name
	}
	return fmt.Sprintf("%%%02X%s", name[0], name[1:])
}

// keyName is not hidden from readers.
func keyName(name string) string {
	if strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") {
		return EscapeFirst(Escape(name))
	}
	return Escape(name)
}

// escapeValue also keeps Spark from reading text such as 007 as a number.
func escapeValue(text string) string {
	_, notNumber := strconv.ParseFloat(text, 64)
	integer, _ := strconv.ParseInt(text, 10, 64)
	if notNumber == nil && strconv.FormatInt(integer, 10) != text {
		return EscapeFirst(Escape(text))
	}
	return Escape(text)
}
