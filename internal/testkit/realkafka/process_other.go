//go:build !linux

package realkafka

import "os/exec"

// Only Linux can tie a child to its parent. Elsewhere Cluster.Close ends it.
func dieWithParent(*exec.Cmd) {}
