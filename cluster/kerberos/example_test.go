package kerberos_test

import (
	"fmt"
	"log"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/kerberos"
)

func Example() {
	mechanism, err := kerberos.New(kerberos.Config{Principal: "etl@EXAMPLE.COM", Keytab: "/etc/security/keytabs/etl.keytab"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cluster.Config{Brokers: []string{"kafka1.example.com:9092"}, SASL: mechanism})
}
