package main

import (
	"fmt"
	"runtime"

	"github.com/karrow-go/karrow/cluster"
)

type versionCommand struct{}

func (versionCommand) Run(proc *process) error {
	_, err := fmt.Fprintf(proc.stdout, "karrow %s (%s, %s/%s)\n", cluster.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
