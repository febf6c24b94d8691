package registry

import (
	"cmp"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/base/logging"
)

const (
	urlName    = "url"
	issuerName = "bearer.auth.issuer.endpoint.url"
)

var (
	keyPrefix = regexp.MustCompile(`^(kafka\.)?(schema\.registry\.)*`)
	authName  = regexp.MustCompile(`^(basic|bearer)\.auth\.`)
	// credentialName leaves out the settings that say whom to trust, which are no secret.
	credentialName = regexp.MustCompile(authName.String() + `|^ssl\.(keystore|key|certificate)\.`)
	issuerSecret   = regexp.MustCompile(`^bearer\.auth\.client\.secret$`)
)

// NewFromProperties makes a client from several sources of the settings that
// [FromProperties] takes, such as a file and then a command line. A later source
// beats an earlier one.
//
// The credentials of a source that has a URL go only to that URL's hosts. The
// logger, which may be nil, is warned of those that are withheld.
func NewFromProperties(logger *slog.Logger, sources ...properties.List) (*Client, error) {
	client := newClient(Config{Logger: logger})
	logger = cmp.Or(logger, logging.Silent)
	s := layers(sources).forIssuer(logger)
	merged, err := FromProperties(slices.Concat(s...))
	if err != nil {
		return nil, err
	}
	secure := merged.TLS != nil
	targets, err := parseURLs(merged.URL, secure)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		config, err := s.configFor(target, secure, logger)
		if err != nil {
			return nil, err
		}
		client.addAddress(target, config)
	}
	return client, nil
}

// layers is sources of settings, of which a later one beats an earlier one.
type layers []properties.List

// shortName is a registry's key without its prefixes, and "" for any other.
func shortName(p properties.Property) string {
	key := strings.ToLower(p.Key)
	prefix := keyPrefix.FindString(key)
	if name := key[len(prefix):]; strings.Contains(prefix, "registry") || authName.MatchString(name) {
		return name
	}
	return ""
}

func lastSetting(list properties.List, name string) properties.Property {
	for _, p := range slices.Backward(list) {
		if shortName(p) == name {
			return p
		}
	}
	return properties.Property{}
}

// locations gives the addresses in a setting, or none if it cannot be understood.
func (s layers) locations(setting properties.Property, secure bool) []*url.URL {
	// The other keys may say how to resolve a reference in it.
	list := slices.DeleteFunc(slices.Concat(s...), func(p properties.Property) bool { return shortName(p) != "" })
	resolved, err := FromProperties(append(list, properties.Property{Key: "schema.registry.url", Value: setting.Value}))
	if err != nil {
		return nil
	}
	var locations []*url.URL
	for text := range strings.SplitSeq(resolved.URL, ",") {
		text, _, _ = strings.Cut(text, "?") // which a token endpoint may have
		if location, err := parseURL(strings.TrimSpace(text), secure); err == nil {
			locations = append(locations, location)
		}
	}
	return locations
}

// sameHost allows a step from http to https, but not back, and no other port.
func sameHost(given, target *url.URL) bool {
	if !strings.EqualFold(given.Hostname(), target.Hostname()) || given.Scheme == "https" && target.Scheme != "https" {
		return false
	}
	defaultPorts := map[string]string{"http": "80", "https": "443"}
	bothDefault := given.Port() == "" && target.Port() == ""
	return bothDefault || cmp.Or(given.Port(), defaultPorts[given.Scheme]) == cmp.Or(target.Port(), defaultPorts[target.Scheme])
}

// without takes the matching settings out of one layer. It lists the keys of
// those that would have had an effect.
func (s layers) without(layer int, names *regexp.Regexp) (rest layers, keys []string) {
	rest = slices.Clone(s)
	rest[layer] = nil
	later := slices.Concat(s[layer+1:]...)
	for _, p := range s[layer] {
		name := shortName(p)
		if p.Value == "" || !names.MatchString(name) {
			rest[layer] = append(rest[layer], p)
			continue
		}
		overridden := lastSetting(later, name).Key != ""
		onlyAChoice := strings.HasSuffix(name, ".credentials.source") && !strings.HasSuffix(strings.ToUpper(p.Value), "INHERIT")
		if !overridden && !onlyAChoice {
			keys = append(keys, p.Key)
		}
	}
	return rest, keys
}

// lastWith gives the last layer that has a setting, or -1.
func (s layers) lastWith(name string) int {
	for layer, list := range slices.Backward(s) {
		if lastSetting(list, name).Key != "" {
			return layer
		}
	}
	return -1
}

// forIssuer keeps a client's secret from a token endpoint that has replaced its own.
func (s layers) forIssuer(logger *slog.Logger) layers {
	last := s.lastWith(issuerName)
	if last <= 0 {
		return s
	}
	targets := s.locations(lastSetting(s[last], issuerName), false)
	var target *url.URL
	if len(targets) > 0 {
		target = targets[0]
	}
	for layer := range last {
		setting := lastSetting(s[layer], issuerName)
		if setting.Value == "" || s.match(setting, target, false) != nil {
			continue
		}
		var keys []string
		s, keys = s.without(layer, issuerSecret)
		warnWithheld(logger, "the token endpoint", keys)
	}
	return s
}

// match gives the address in a setting that has the target's host, or nil.
func (s layers) match(setting properties.Property, target *url.URL, secure bool) *url.URL {
	for _, given := range s.locations(setting, secure) {
		if target != nil && sameHost(given, target) {
			return given
		}
	}
	return nil
}

// configFor has the credentials that may go to one address of the last URL.
func (s layers) configFor(target *url.URL, secure bool, logger *slog.Logger) (Config, error) {
	user := target.User
	var withheld []string
	for layer := s.lastWith(urlName) - 1; layer >= 0; layer-- {
		if target.User != nil { // They are replaced, which needs no warning.
			s, _ = s.without(layer, authName)
		}
		setting := lastSetting(s[layer], urlName)
		if setting.Value == "" {
			continue
		}
		if given := s.match(setting, target, secure); given != nil {
			user = cmp.Or(user, given.User)
			continue
		}
		var keys []string
		s, keys = s.without(layer, credentialName)
		withheld = append(withheld, keys...)
		hasUser := slices.ContainsFunc(s.locations(setting, secure), func(given *url.URL) bool { return given.User != nil })
		if hasUser && target.User == nil {
			withheld = append(withheld, "the user in "+setting.Key)
		}
	}
	warnWithheld(logger, target.Scheme+"://"+target.Host, withheld)
	config, err := FromProperties(slices.Concat(s...))
	if user != nil && config.Username == "" && config.Password == "" {
		config.Username = user.Username()
		config.Password, _ = user.Password()
	}
	return config, err
}

func warnWithheld(logger *slog.Logger, target string, keys []string) {
	if len(keys) > 0 {
		logger.Warn("withholding credentials that were given for another address", "from", target, "settings", strings.Join(keys, ", "))
	}
}
