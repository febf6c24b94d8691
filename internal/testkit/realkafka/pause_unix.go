//go:build unix

package realkafka

import "syscall"

// Pause freezes a node, as a long garbage collection or a stalled machine would.
// Its sockets stay open, and the kernel still accepts connections for it.
func (c *Cluster) Pause(node int) error { return c.nodes[node].jvm.cmd.Process.Signal(syscall.SIGSTOP) }

// Resume lets a paused node go on.
func (c *Cluster) Resume(node int) error {
	return c.nodes[node].jvm.cmd.Process.Signal(syscall.SIGCONT)
}
