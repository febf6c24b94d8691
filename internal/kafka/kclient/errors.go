package kclient

import (
	"context"
	"errors"
	"os"

	"github.com/karrow-go/karrow/cluster"
)

func connectError(addr string, reason cluster.Reason, cause error) *cluster.ConnectError {
	return &cluster.ConnectError{Addr: addr, Reason: reason, Err: cause}
}

// dialError marks a failure of [cluster.Config.Dial].
type dialError struct{ error }

// rejection marks an error that ends a connection for what a sound response said.
type rejection struct{ error }

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}
