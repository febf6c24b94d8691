package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/karrow-go/karrow/internal/cli"
)

const icebergProgram = "karrow-iceberg"

// icebergCommand runs a program of its own, as Iceberg's library would double this one.
type icebergCommand struct {
	Args []string `arg:"" optional:""`
}

func (c *icebergCommand) Run(ctx context.Context, proc *cli.Process) error {
	self, _ := os.Executable() // Without it, there is only the path to look in.
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), icebergProgram))
	if err != nil {
		path, err = exec.LookPath(icebergProgram)
	}
	if err != nil {
		return cli.Usagef("%s is not installed. In a clone, run: go install -C contrib/iceberg ./cmd/%[1]s", icebergProgram)
	}
	cmd := exec.CommandContext(ctx, path, c.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, proc.Stdout, proc.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() < 0 {
		return fmt.Errorf("%s: %w", icebergProgram, err)
	}
	return cli.ExitCode(cmd.ProcessState.ExitCode())
}
