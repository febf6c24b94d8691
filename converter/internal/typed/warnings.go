package typed

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/karrow-go/karrow/internal/base/logging"
)

// maxWarnings bounds what a topic of ever new schemas makes a decoder say and remember.
const maxWarnings = 100

// Warnings gives each warning once. It is safe for concurrent use.
type Warnings struct {
	// Logger is nil for the source's.
	Logger *slog.Logger

	mu    sync.Mutex
	given map[string]bool
}

// Warn logs a message that it has not logged before.
func (w *Warnings) Warn(ctx context.Context, message string) {
	w.mu.Lock()
	isNew := !w.given[message] && len(w.given) < maxWarnings
	if w.given == nil {
		w.given = map[string]bool{}
	}
	if isNew {
		w.given[message] = true
	}
	w.mu.Unlock()
	if isNew {
		logging.Choose(ctx, w.Logger).WarnContext(ctx, message)
	}
}

// Ignoring is the warning about a schema's faults that decoding does without.
func Ignoring(schema string, faults []string) string {
	const most = 5
	list := strings.Join(faults[:min(len(faults), most)], ", ")
	if len(faults) > most {
		list += fmt.Sprintf(", and %d more", len(faults)-most)
	}
	return fmt.Sprintf("%s: ignoring what is invalid or unknown, as decoding does not need it: %s", schema, list)
}
