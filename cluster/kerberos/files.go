package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/textfile"
)

const maxFileBytes = 16 << 20

func readFile(path string) ([]byte, error) {
	return textfile.ReadAtMost(path, maxFileBytes, fmt.Errorf("%s has more than %d bytes", path, maxFileBytes))
}

var (
	// hostNameRule has a value that gokrb5 refuses, and we take host names as they are.
	hostNameRule = regexp.MustCompile(`(?m)^\s*dns_canonicalize_hostname\s*=.*`)
	dnsRule      = regexp.MustCompile(`(?m)^\s*dns_lookup_kdc\s*=`)
)

func loadRealms(path string) (*config.Config, error) {
	if path == "" {
		paths := filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
		path = paths[max(slices.IndexFunc(paths, exists), 0)]
	}
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("the Kerberos configuration (KRB5_CONFIG) cannot be read: %w", err)
	}
	realms, err := guard.Value(func() (*config.Config, error) {
		return config.NewFromString(string(hostNameRule.ReplaceAll(text, nil)))
	})
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !dnsRule.Match(text) { // MIT's default, for the realms that list no KDC
		realms.LibDefaults.DNSLookupKDC = true
	}
	return realms, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// principal is a user.
type principal struct{ name, realm string }

func parsePrincipal(text string) principal {
	name, realm, _ := strings.Cut(text, "@")
	return principal{name, realm}
}

func (p principal) String() string { return strings.TrimSuffix(p.name+"@"+p.realm, "@") }

// covers takes a part that is not given for any.
func (p principal) covers(other principal) bool {
	return cmp.Or(p.name, other.name) == other.name && cmp.Or(p.realm, other.realm) == other.realm
}

// loadKeytab also finds the wanted principal's whole name.
func loadKeytab(path string, wanted principal) (*keytab.Keytab, principal, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, wanted, fmt.Errorf("the keytab cannot be read: %w", err)
	}
	keys := keytab.New()
	if guard.Call(func() error { return keys.Unmarshal(data) }) != nil { // Its errors quote the keys.
		return nil, wanted, fmt.Errorf("%s is not a keytab", path)
	}
	// gokrb5 takes the key with the latest date, where Kerberos means the one with the highest version.
	for i, entry := range keys.Entries {
		keys.Entries[i].Timestamp = time.Unix(int64(entry.KVNO), 0)
	}
	var others []string
	for _, entry := range keys.Entries {
		found := principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}
		if wanted.covers(found) {
			return keys, found, nil
		}
		others = append(others, found.String())
	}
	return nil, wanted, fmt.Errorf("the keytab %s has no key for %q, only for %q", path, wanted, slices.Compact(others))
}

var cacheType = regexp.MustCompile(`^[A-Z]{2,}:`)

func ticketCachePath(name string) (string, error) {
	name = strings.TrimPrefix(cmp.Or(name, os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	if cacheType.MatchString(name) {
		return "", fmt.Errorf("the ticket cache %s is not a file; set KRB5CCNAME=FILE:PATH, and run kinit again", name)
	}
	return name, nil
}

// loadTicketCache gives the ticket-granting ticket, even if it has expired.
func loadTicketCache(path string, wanted principal) (*ticket, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("the ticket cache cannot be read; run kinit with KRB5CCNAME=FILE:%s, or give a keytab: %w", path, err)
	}
	var cache credentials.CCache
	if guard.Call(func() error { return cache.Unmarshal(data) }) != nil {
		return nil, fmt.Errorf("%s is not a ticket cache", path)
	}
	owner := principal{cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()}
	if !wanted.covers(owner) {
		return nil, fmt.Errorf("the ticket cache %s is for %q, not %q", path, owner, wanted)
	}
	entry, found := cache.GetEntry(ticketService(owner.realm))
	if !found {
		return nil, fmt.Errorf("the ticket cache %s has no ticket-granting ticket; run kinit", path)
	}
	t := &ticket{owner: owner, key: entry.Key, start: entry.StartTime, end: entry.EndTime, renewUntil: entry.RenewTill}
	return t, t.Unmarshal(entry.Ticket)
}
