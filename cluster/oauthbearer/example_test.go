package oauthbearer_test

import (
	"crypto/tls"
	"fmt"
	"log"
	"os"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/oauthbearer"
)

func Example() {
	client := oauthbearer.ClientCredentials{TokenURL: "https://login.example.com/token", ClientID: "reports", ClientSecret: os.Getenv("CLIENT_SECRET")}
	mechanism, err := oauthbearer.New(oauthbearer.Config{Token: client.Token})
	if err != nil {
		log.Fatal(err)
	}
	config := cluster.Config{Brokers: []string{"kafka.example.com:9093"}, TLS: &tls.Config{}, SASL: mechanism}
	fmt.Println(config.SASL.Name())
	// Output: OAUTHBEARER
}
