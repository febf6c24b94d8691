package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/karrow-go/karrow/internal/cli/safetext"
)

// process is what a command touches outside itself.
type process struct {
	stdout, stderr io.Writer
	setMemoryLimit func(bytes int64) int64
	telling        sync.Mutex // decoders warn from their own goroutines
}

// tellf writes one line to stderr. Messages quote brokers and records, so they
// are escaped like any other untrusted text.
func (p *process) tellf(format string, args ...any) {
	p.telling.Lock()
	defer p.telling.Unlock()
	fmt.Fprintln(p.stderr, "karrow:", safetext.String(fmt.Sprintf(format, args...)))
}

func (p *process) warnf(format string, args ...any) { p.tellf("warning: "+format, args...) }

// terminalWidth reports whether w is a terminal, and its width if it has one.
func terminalWidth(w io.Writer) (width int, isTerminal bool) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return width, true
}

func isTerminal(w io.Writer) bool {
	_, ok := terminalWidth(w)
	return ok
}
