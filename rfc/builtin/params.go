package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	orfc "github.com/oisee/open-rfc-go/rfc"

	"github.com/spile-agent/spile/rfc/internal/driver"
)

const (
	gatewayBasePort = 3300
	routerPort      = "3299"
	useSDK          = "; that needs SAP's own RFC library: set `driver: sdk`"
)

// destination is what the connection parameters say.
type destination struct {
	logon orfc.Destination
	// firstHop is the address to dial: the gateway's, or the first SAProuter's.
	firstHop string
}

func parseParams(given map[string]string) (destination, error) {
	p, err := checkParams(given)
	if err != nil {
		return destination{}, err
	}
	language, err := sapLanguage(cmp.Or(p["lang"], "E"))
	if err != nil {
		return destination{}, err
	}
	port, err := gatewayPort(cmp.Or(p["gwserv"], "sapgw"+p["sysnr"]))
	if err != nil {
		return destination{}, err
	}
	gateway := cmp.Or(p["gwhost"], p["ashost"])
	d := destination{
		logon: orfc.Destination{
			Host: p["ashost"], Port: port, Service: "sapdp" + p["sysnr"],
			Client: p["client"], User: p["user"], Language: language, ProgramName: "spile",
		},
		firstHop: net.JoinHostPort(gateway, strconv.Itoa(port)),
	}
	if p["saprouter"] == "" {
		return d, nil
	}
	if gateway != p["ashost"] {
		return destination{}, errors.New("parameter gwhost: behind a saprouter, the builtin driver reaches only the gateway on ashost" + useSDK)
	}
	d.logon.Router, d.firstHop, err = route(p["saprouter"])
	return d, err
}

// checkParams returns the parameters under their lower-case names. No error
// quotes a value that could be a secret.
func checkParams(given map[string]string) (map[string]string, error) {
	p, err := driver.Params(given, func(name, _ string) string { return refusal(name) })
	if err != nil {
		return nil, err
	}
	const host = `[\w.:%-]{1,120}`
	for _, rule := range []struct{ name, pattern, want string }{
		{"ashost", host, "a host name or address (a route goes in saprouter)"},
		{"gwhost", "|" + host, "a host name or address (a route goes in saprouter)"},
		{"sysnr", `\d\d`, "two digits, such as 00"},
		{"client", `\d\d\d`, "three digits, such as 100"},
		{"user", `[ -~]{1,40}`, "a user name in ASCII"},
	} {
		switch {
		case regexp.MustCompile("^(?:" + rule.pattern + ")$").MatchString(p[rule.name]):
		case p[rule.name] == "":
			return nil, fmt.Errorf("parameter %s is missing: it takes %s", rule.name, rule.want)
		default:
			return nil, fmt.Errorf("parameter %s must be %s", rule.name, rule.want)
		}
	}
	return p, nil
}

// refusal says why a parameter cannot be honoured, or nothing if it can.
func refusal(name string) string {
	switch name {
	case "ashost", "sysnr", "client", "user", "lang", "gwhost", "gwserv", "saprouter":
		return ""
	case "mshost", "msserv", "sysid", "group", "r3name":
		return "the builtin driver cannot log on through a message server; give ashost and sysnr, or set `driver: sdk`"
	case "dest":
		return "the builtin driver does not read sapnwrfc.ini" + useSDK
	case "mysapsso2", "x509cert", "alias_user":
		return "the builtin driver logs on with user and password only" + useSDK
	}
	switch {
	case strings.HasPrefix(name, "snc_"):
		return "the builtin driver has no SNC and would send everything unencrypted" + useSDK
	case name == "wshost" || name == "wsport" || strings.Contains(name, "tls") || strings.HasPrefix(name, "proxy_"):
		return "the builtin driver has no WebSocket RFC and no TLS" + useSDK
	}
	return "the builtin driver knows only ashost, sysnr, client, user, lang, gwhost, gwserv and saprouter"
}

func gatewayPort(service string) (int, error) {
	if regexp.MustCompile(`^sapgw\d\d$`).MatchString(service) {
		instance, err := strconv.Atoi(strings.TrimPrefix(service, "sapgw"))
		return gatewayBasePort + instance, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("parameter gwserv must be a port number or sapgwNN, not %q", service)
	}
	return int(port), nil
}

// sapLanguage returns SAP's one-letter key. open-rfc-go sends only A to Z,
// while SAP gives digits and small letters to further languages.
func sapLanguage(lang string) (string, error) {
	if len(lang) == 1 && lang >= "A" && lang <= "Z" {
		return lang, nil
	}
	letter, ok := map[string]string{
		"AR": "A", "HE": "B", "CS": "C", "DE": "D", "EN": "E", "FR": "F", "EL": "G", "HU": "H", "IT": "I",
		"JA": "J", "DA": "K", "PL": "L", "ZF": "M", "NL": "N", "NO": "O", "PT": "P", "SK": "Q", "RU": "R",
		"ES": "S", "TR": "T", "FI": "U", "SV": "V", "BG": "W", "LT": "X", "LV": "Y",
	}[strings.ToUpper(lang)]
	if !ok {
		return "", fmt.Errorf("parameter lang: the builtin driver logs on only in languages whose SAP key is a capital letter, such as EN or E, not %q", lang)
	}
	return letter, nil
}

// route returns the prefix that open-rfc-go completes with the gateway, and
// the address of the first router.
func route(saprouter string) (prefix, firstHop string, err error) {
	const hop = `/H/([\w.:%-]{2,255})(?:/S/(\d{1,5}))?(?:/W/[ -.0-~]+)?`
	prefix = strings.TrimSuffix(saprouter, "/H/")
	match := regexp.MustCompile("^" + hop + "(?:" + hop + ")*$").FindStringSubmatch(prefix)
	if match == nil {
		return "", "", errors.New("parameter saprouter must be one or more of /H/host, each with an optional /S/port (a number) and /W/password")
	}
	return prefix + "/H/", net.JoinHostPort(match[1], cmp.Or(match[2], routerPort)), nil
}
