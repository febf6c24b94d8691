package registry

import (
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/kafka/clientconfig"
)

// FromProperties takes the registry's keys from a Kafka client's settings:
// schema.registry.url, basic.auth.*, bearer.auth.* and schema.registry.ssl.*.
func FromProperties(list properties.List) (Config, error) {
	r, err := clientconfig.Of(list).Registry()
	return Config{URL: r.URL, Username: r.Username, Password: r.Password, Token: r.Token, Header: r.Header, TLS: r.TLS}, err
}

// String leaves out the secrets, and the URL, which may hold one.
func (config Config) String() string { return "{Username:" + config.Username + "}" }

// GoString keeps them out of %#v too.
func (config Config) GoString() string { return "registry.Config" + config.String() }
