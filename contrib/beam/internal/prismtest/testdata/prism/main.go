// Command prism prints the address of a Prism job server, and serves until its
// input ends. The packages that it imports exist only in prismtest's overlay.
package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	prism "github.com/karrow-go/karrow/contrib/beam/internal/prismtest/testdata/prism/runners/prism"
	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest/testdata/prism/runners/prism/jobservices"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelError)
	server := jobservices.NewServer(0, prism.RunPipeline)
	go server.Serve()
	fmt.Println(server.Endpoint())
	io.Copy(io.Discard, os.Stdin)
}
