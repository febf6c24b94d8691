package main

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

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
