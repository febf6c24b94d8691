package cli

import (
	"fmt"
	"runtime"

	"github.com/karrow-go/karrow/cluster"
)

// VersionCommand is karrow version.
type VersionCommand struct{}

// Run prints it.
func (VersionCommand) Run(proc *Process) error {
	_, err := fmt.Fprintf(proc.Stdout, "karrow %s (%s, %s/%s)\n", cluster.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
