// Package kerberoshook lets package properties use package kerberos without importing
// it, so that only programs that want Kerberos link it.
package kerberoshook

import "github.com/segmentio/kafka-go/sasl"

// Config is a kerberos.Config.
type Config struct{ ServiceName, Principal, Keytab, TicketCache, ConfigFile string }

// New is nil unless package kerberos is linked.
var New func(Config) (sasl.Mechanism, error)
