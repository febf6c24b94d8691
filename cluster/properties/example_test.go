package properties_test

import (
	"fmt"
	"log"

	"github.com/karrow-go/karrow/cluster/properties"
)

func Example() {
	list, err := properties.Load("testdata/confluent-java.properties")
	if err != nil {
		log.Fatal(err)
	}
	config, err := append(list, properties.Property{Key: "client.id", Value: "nightly"}).Config()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config)
	fmt.Println("unused:", list.Unknown())
	// Output:
	// {Brokers:[pkc-1.example.test:9092] ClientID:nightly Isolation:read_committed TLS:true SASL:PLAIN}
	// unused: [client.dns.lookup session.timeout.ms acks]
}
