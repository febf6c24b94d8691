//go:build !linux

package destination

import (
	"context"
	"os"
)

// Only Linux tells a pipe's writer how much is still unread.
func awaitDrained(context.Context, *os.File) error { return nil }
