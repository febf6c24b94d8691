package consumerpool_test

import (
	"fmt"
	"log"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
)

// A source with a smaller memory budget than the default.
func Example() {
	pool, err := consumerpool.Open(cluster.Config{Brokers: []string{"localhost:9092"}}, consumerpool.Config{Memory: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	source := batch.NewSource(pool)
	defer source.Close() // closes the pool too

	fmt.Println(pool.Stats().HeldBytes, "bytes are held")
	// Output: 0 bytes are held
}
