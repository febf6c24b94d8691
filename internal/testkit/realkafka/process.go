package realkafka

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
)

// process is a child that does not outlive this program.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // set once exited is closed
}

func start(cmd *exec.Cmd) (*process, error) {
	dieWithParent(cmd)
	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that forked it ends,
		// so that thread is held for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// run runs cmd to its end. A failure quotes the end of its output.
func run(cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	p, err := start(cmd)
	if err != nil {
		return err
	}
	<-p.exited
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], p.err, tail(output.Bytes()))
	}
	return nil
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func tail(output []byte) []byte {
	const keep = 4 << 10
	return output[max(0, len(output)-keep):]
}
