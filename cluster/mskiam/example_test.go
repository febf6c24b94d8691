package mskiam_test

import (
	"crypto/tls"
	"fmt"
	"log"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/mskiam"
)

func Example() {
	mechanism, err := mskiam.New(mskiam.Config{RoleARN: "arn:aws:iam::111122223333:role/reader"})
	if err != nil {
		log.Fatal(err)
	}
	config := cluster.Config{Brokers: []string{"b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com:9098"}, TLS: &tls.Config{}, SASL: mechanism}
	fmt.Println(config.SASL.Name())
	// Output: OAUTHBEARER
}
