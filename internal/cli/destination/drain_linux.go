package destination

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitDrained waits until a pipe is empty. A write succeeds as soon as it fits
// the pipe's buffer, whose bytes are lost if the reader ends without them.
func awaitDrained(ctx context.Context, pipe *os.File) error {
	// No event says that a pipe has become empty, so it is asked, less and less often.
	const firstPause, longestPause = 100 * time.Microsecond, 20 * time.Millisecond
	fd := int(pipe.Fd())
	for pause, gone := firstPause, false; ; pause = min(2*pause, longestPause) {
		unread, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		switch {
		case err != nil:
			return os.NewSyscallError("ioctl", err)
		case unread == 0:
			return nil
		case gone:
			return ErrReaderGone
		case ctx.Err() != nil:
			return ctx.Err()
		}
		watched := []unix.PollFd{{Fd: int32(fd)}}
		if _, err := unix.Ppoll(watched, new(unix.NsecToTimespec(int64(pause))), nil); err != nil && !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("ppoll", err)
		}
		gone = watched[0].Revents&unix.POLLERR != 0
	}
}
