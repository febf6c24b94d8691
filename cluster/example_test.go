package cluster_test

import (
	"crypto/tls"
	"fmt"
	"log"
	"os"

	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/karrow-go/karrow/cluster"
)

// Package properties makes the same from a client.properties file.
func ExampleConfig() {
	mechanism, err := scram.Mechanism(scram.SHA512, "reports", os.Getenv("KAFKA_PASSWORD"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cluster.Config{Brokers: []string{"kafka.example.com:9093"}, ClientID: "nightly", TLS: &tls.Config{}, SASL: mechanism})
	// Output: {Brokers:[kafka.example.com:9093] ClientID:nightly Isolation:read_committed TLS:true SASL:SCRAM-SHA-512}
}
