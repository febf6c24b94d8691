package offsetrange_test

import (
	"fmt"
	"log"

	"github.com/karrow-go/karrow/offsetrange"
)

func ExampleSplit() {
	orders := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: "orders"}, From: 100, Until: 400}
	fmt.Println(offsetrange.Split([]offsetrange.Range{orders}, 3, 0))
	// Output: [orders-0 [100, 200) orders-0 [200, 300) orders-0 [300, 400)]
}

func ExampleParseOffsets() {
	from, err := offsetrange.ParseOffsets(`{"orders":{"0":23,"1":-2}}`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(from)
	// Output: orders-0: 23, orders-1: earliest
}
