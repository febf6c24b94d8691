// Command python prints the path of the Python that tests and linters use,
// after setting it up if need be.
//
//	"$(go run ./internal/tools/python)" -m ruff format .
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/karrow-go/karrow/internal/testkit/pyenv"
)

func main() {
	python, err := pyenv.Python(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, "python:", err)
		os.Exit(1)
	}
	fmt.Println(python)
}
