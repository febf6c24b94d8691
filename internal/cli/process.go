package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/karrow-go/karrow/internal/cli/safetext"
)

// Process is what a command touches outside itself.
type Process struct {
	Stdout, Stderr io.Writer
	SetMemoryLimit func(bytes int64) int64
	telling        sync.Mutex // decoders warn from their own goroutines
}

// Tellf writes one line to stderr. Messages quote brokers and records, so they
// are escaped like any other untrusted text.
func (p *Process) Tellf(format string, args ...any) {
	p.telling.Lock()
	defer p.telling.Unlock()
	fmt.Fprintln(p.Stderr, "karrow:", safetext.String(fmt.Sprintf(format, args...)))
}

// Warnf is Tellf for what does not stop the command.
func (p *Process) Warnf(format string, args ...any) { p.Tellf("warning: "+format, args...) }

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

// progressInterval is also how long a read may take without showing a bar at all.
const progressInterval = 250 * time.Millisecond

// showProgress keeps a bar with rate and time left on the terminal, until stop erases it.
func showProgress(terminal io.Writer, progress func() (done, total int64)) (stop func()) {
	_, total := progress()
	if total == 0 {
		return func() {}
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(terminal),
		progressbar.OptionSetWidth(15),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetItsString("offsets"),
		progressbar.OptionSetPredictTime(true),
		progressbar.OptionClearOnFinish(),
	)
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				done, _ := progress()
				_ = bar.Set64(min(done, total)) // A bar that cannot be drawn is no reason to stop reading.
			case <-stopped:
				_ = bar.Clear()
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
