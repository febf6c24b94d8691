package avro

import (
	"encoding/json"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// rescuing offers a sound value that a call refuses to [typed.Column.Misfit].
func (m *Binding) rescuing(n *node, column *typed.Column, read call) call {
	return func(b []byte, at int) (int, error) {
		rows := column.Len()
		next, err := read(b, at)
		if err == nil {
			return next, nil
		}
		w := jsonWriter{b: b, at: at, limit: int(m.budget)}
		err = column.Misfit(err, rows, func() (string, bool) {
			if w.value(n, 0) != nil {
				return "", false
			}
			text := string(w.text)
			if w.text[0] == '"' {
				_ = json.Unmarshal(w.text, &text) // We have just written it.
			}
			return text, true
		})
		return w.at, err
	}
}
