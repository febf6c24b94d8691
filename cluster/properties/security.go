package properties

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/offsetrange"
)

const protocolName = "security.protocol"

// A protocol under another tool's prefix, such as "consumer.", counts too:
// ignoring it would connect in the clear.
var securityName = regexp.MustCompile(`^(enable\.)?(security|ssl|sasl)\.|security\.protocol$`)

func isSecurity(name string) bool { return securityName.MatchString(name) }

// checkSecurity quotes no value but the protocol, since others may be secrets.
func checkSecurity(settings map[string]Property) error {
	var refused []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		p := settings[name]
		switch {
		case strings.HasSuffix(name, protocolName):
			if !strings.EqualFold(p.Value, "PLAINTEXT") {
				return offsetrange.Invalidf("%s=%s is not supported; the only protocol is PLAINTEXT", p.Key, p.Value)
			}
		case isSecurity(name):
			refused = append(refused, p.Key)
		}
	}
	if len(refused) > 0 {
		return offsetrange.Invalidf("unsupported security settings: %s", strings.Join(refused, ", "))
	}
	return nil
}

var secureListener = regexp.MustCompile(`(?i)^(SSL|SASL_SSL|SASL_PLAINTEXT)://`)

func checkListeners(brokers []string) error {
	for _, broker := range brokers {
		if listener := secureListener.FindString(broker); listener != "" {
			return fmt.Errorf("%s is not supported; the only protocol is PLAINTEXT", listener)
		}
	}
	return nil
}
