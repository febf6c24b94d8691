package kclient

import (
	"cmp"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

func withDefaults(c cluster.Config) (cluster.Config, error) {
	if len(c.Brokers) == 0 {
		return c, invalid.Errorf("no broker address is given")
	}
	brokers := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		var err error
		brokers[i], err = normalizeAddress(broker)
		if err != nil {
			return c, err
		}
	}
	if min(c.DialTimeout, c.RequestTimeout, c.RetryTimeout, c.IdleTimeout) < 0 {
		return c, invalid.Errorf("connection timeouts must not be negative")
	}
	if c.Isolation != cluster.ReadCommitted && c.Isolation != cluster.ReadUncommitted {
		return c, invalid.Errorf("unknown isolation level %d", int(c.Isolation))
	}
	c.Brokers = brokers
	c.ClientID = cmp.Or(c.ClientID, "karrow")
	c.DialTimeout = cmp.Or(c.DialTimeout, 5*time.Second)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 30*time.Second)
	c.RetryTimeout = cmp.Or(c.RetryTimeout, time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 5*time.Minute)
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	return c, cluster.ValidateClientID(c.ClientID)
}

// normalizeAddress also drops the listener name that Kafka's own clients
// accept, as in PLAINTEXT://host:9092.
func normalizeAddress(broker string) (string, error) {
	address := strings.TrimSpace(broker)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		address += ":9092"
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host == "" || strings.ContainsAny(host, ", @/") {
		if at := strings.LastIndexByte(broker, '@'); at >= 0 { // what is before it may be a password
			broker = "..." + broker[at:]
		}
		if before, _, ok := strings.Cut(broker, "="); ok { // and so may be other settings on the same line
			broker = before + "=..."
		}
		return "", invalid.Errorf("broker address %q is not host:port", broker)
	}
	return address, nil
}

func isolationLevel(i cluster.Isolation) int8 {
	if i == cluster.ReadUncommitted {
		return 0
	}
	return 1
}
