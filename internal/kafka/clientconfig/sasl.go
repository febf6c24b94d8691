package clientconfig

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"

	"github.com/karrow-go/karrow/cluster/scram"
	"github.com/karrow-go/karrow/internal/base/iamhook"
)

const (
	mechanismName = "sasl.mechanism"
	loginHandler  = "sasl.login.callback.handler.class"
	clientHandler = "sasl.client.callback.handler.class"
)

var (
	// idleSASLName tunes Java's login thread, or the kinit that other clients run.
	idleSASLName = regexp.MustCompile(`^sasl\.(kerberos\.|login\.(refresh\.|retry\.|(connect|read)\.timeout\.ms$))`)
	oauthName    = regexp.MustCompile(`^(enable\.)?sasl\.oauthbearer\.|^https\.ca\.`)
	iamHandlers  = []string{"IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"}
)

func (s *settings) sasl() (mechanism sasl.Mechanism) {
	name := s.choice(mechanismName, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI")
	module, options := s.jaas()
	switch {
	case name == "GSSAPI", name == "" && s.impliesKerberos(module):
		s.checkModule("GSSAPI", module, kerberosModule)
		mechanism = s.kerberos(options)
	case name == "":
		s.failf(mechanismName, "it must be set, since its default is GSSAPI (Kerberos), for which there are no settings")
	case name == "AWS_MSK_IAM", name == "OAUTHBEARER" && slices.Contains(iamHandlers, simpleName(s.get(loginHandler))):
		s.checkModule(name, module, "IAMLoginModule", "OAuthBearerLoginModule")
		mechanism = s.iam(options)
	case name == "OAUTHBEARER":
		s.checkModule(name, module, "OAuthBearerLoginModule")
		mechanism = s.oauth(options)
	default:
		s.checkModule(name, module, "PlainLoginModule", "ScramLoginModule")
		s.checkClass(loginHandler)
		mechanism = s.password(name, options)
	}
	s.finishJAAS(options)
	s.latest("sasl.username", "sasl.password")
	s.ignore(idleSASLName)
	if name != "OAUTHBEARER" {
		s.ignore(oauthName)
	}
	return mechanism
}

func (s *settings) checkModule(mechanism, module string, known ...string) {
	if module != "" && !slices.Contains(known, module) {
		s.failf(jaasName, "%s is not supported with %s; use %s", module, mechanism, strings.Join(known, " or "))
	}
}

// checkClass refuses a Java class unless we do what it does.
func (s *settings) checkClass(name string, known ...string) {
	if class := s.get(name); class != "" && !slices.Contains(known, simpleName(class)) {
		s.failf(name, "karrow cannot run the Java class %s; a Go program can set the cluster's Config.SASL instead", firstWord(class))
	}
}

func (s *settings) userAndPassword(options *settings) (user, password string) {
	return s.either("sasl.username", options, "username"), s.either("sasl.password", options, "password")
}

func (s *settings) password(name string, options *settings) sasl.Mechanism {
	user, password := s.userAndPassword(options)
	if user == "" || password == "" {
		s.failf(mechanismName, "%s needs a user name and a password: set %s, or sasl.username and sasl.password", name, jaasName)
		return nil
	}
	switch name {
	case "SCRAM-SHA-256":
		return scram.SHA256(user, password)
	case "SCRAM-SHA-512":
		return scram.SHA512(user, password)
	}
	return discreet{&plain.Mechanism{Username: user, Password: password}}
}

// discreet prints as its name, and not as its password.
type discreet struct{ sasl.Mechanism }

func (d discreet) String() string   { return d.Name() }
func (d discreet) GoString() string { return d.Name() }

// iam serves AWS_MSK_IAM with OAUTHBEARER too: MSK takes both on the same port.
func (s *settings) iam(options *settings) sasl.Mechanism {
	s.checkClass(loginHandler, iamHandlers...)
	s.checkClass(clientHandler, iamHandlers...)
	options.latest("awsdebugcreds", "awsmaxretries", "awsmaxbackofftimems")
	if iamhook.New == nil {
		s.failf(mechanismName, `MSK IAM needs the AWS SDK, which this program does not link; add import _ "github.com/karrow-go/karrow/cluster/mskiam"`)
		return nil
	}
	mechanism, err := iamhook.New(options.get)
	s.check(jaasName, err)
	return mechanism
}

const jaasName = "sasl.jaas.config"

// The grammar of a JAAS line: module flag name=value ... ;
const (
	jaasBlank = `[\s\pZ]` // with the no-break space of a line that was copied from a web page
	jaasGap   = `(?:` + jaasBlank + `|/\*(?s:.*?)\*/|//[^\n]*)*`
)

var (
	jaasHead   = regexp.MustCompile(`^` + jaasGap + `([\w.$]+)` + jaasBlank + `+(?i:required|requisite|sufficient|optional)\b`)
	jaasOption = regexp.MustCompile(`^` + jaasGap + `([\w.$-]+)` + jaasBlank + `*=` + jaasBlank + `*` +
		`((?s:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|[^\s\pZ"'“”‘’;=]+)`)
	jaasEnd    = regexp.MustCompile(`^` + jaasGap + `;` + jaasGap + `$`)
	jaasEscape = regexp.MustCompile(`(?s)\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// parseJAAS never quotes the line, any part of which may be a password.
func parseJAAS(line string) (module string, options List, err error) {
	head := jaasHead.FindStringSubmatch(line)
	if head == nil {
		return "", nil, errors.New(`it must start with a login module's class and "required"`)
	}
	rest := line[len(head[0]):]
	for option := jaasOption.FindStringSubmatch(rest); option != nil; option = jaasOption.FindStringSubmatch(rest) {
		value := option[2]
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], unescapeJAAS)
		}
		options, rest = append(options, Property{option[1], value}), rest[len(option[0]):]
	}
	switch {
	case jaasEnd.MatchString(rest):
		return simpleName(head[1]), options, nil
	case strings.TrimSpace(rest) == "":
		return "", nil, errors.New(`it must end with a semicolon; if it has several lines, each but the last must end in \`)
	}
	return "", nil, errors.New(`it must be one login module with options name="value" in straight quotes, and a semicolon; ` +
		`in a properties file, write a value's " as \\" and its \ as \\\\`)
}

// unescapeJAAS follows Java's StreamTokenizer.
func unescapeJAAS(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

// jaas gives the login module's simple name, or "", and its options. References
// in the options are resolved after parsing, so that a secret needs no escapes.
func (s *settings) jaas() (module string, options *settings) {
	line := s.checked(jaasName)
	whole := strings.HasPrefix(line, "${")
	if whole {
		line = s.resolve(jaasName, line)
	}
	var list List
	if line != "" {
		var err error
		module, list, err = parseJAAS(line)
		s.check(jaasName, err)
	}
	if !whole {
		for i := range list {
			list[i].Value = s.resolve(jaasName, list[i].Value)
		}
	}
	options = list.settings()
	options.final = true
	return module, options
}

// finishJAAS refuses the options that were not asked for.
func (s *settings) finishJAAS(options *settings) {
	options.latest("servicename", "debug")
	options.refuseUnasked(func(string) bool { return true })
	s.check(jaasName, options.err)
}

// either gives a setting or the JAAS line's option for it, whichever came last.
func (s *settings) either(name string, options *settings, optionNames ...string) string {
	option := options.latest(optionNames...)
	if s.latest(name, jaasName) == jaasName && option != "" || s.raw(name).Value == "" {
		return options.get(option)
	}
	return s.get(name)
}
