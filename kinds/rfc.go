package kinds

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/builtin"
	"github.com/spile-agent/spile/rfc/sdk"
	"github.com/spile-agent/spile/source"
)

func rfcConnection(s agent.Section) (_ source.Connection, err error) {
	var library, readFunction string
	var isBuiltin bool
	var password agent.Password
	params := map[string]string{}
	keys := password.Keys()
	keys["kind"], keys["params"], keys["library"] = nil, agent.Table(params), agent.Path(&library)
	keys["read_table_function"] = agent.Text(&readFunction)
	keys["driver"] = agent.Choice(&isBuiltin, map[string]bool{"sdk": false, "builtin": true})
	if err := s.Read(keys, "params"); err != nil {
		return nil, err
	}
	var dial rfc.Dial
	if isBuiltin {
		dial, err = builtin.New(params, password.Reader())
	} else {
		dial, err = sdk.New(library, params, password.Reader())
	}
	switch {
	case err != nil:
		return nil, s.Fail(err)
	case isBuiltin && library != "":
		return nil, s.Errorf("the builtin driver loads no `library`")
	case password.Reader() == nil && !logsOnWithoutPassword(params):
		// A logon with none would count as a wrong one.
		return nil, s.Errorf("an rfc connection needs password_env, password_file or password_command")
	}
	client := params["client"]
	if client != "" {
		client = fmt.Sprintf("%03s", client)
	}
	return newRFCSystem(dial, source.Logon{System: systemName(params), Client: client, User: params["user"]}, readFunction), nil
}

func logsOnWithoutPassword(params map[string]string) bool {
	return params["dest"]+params["snc_partnername"]+params["mysapsso2"]+params["x509cert"]+params["tls_client_certificate_logon"] != ""
}

// systemName spells a system the same however the parameters were
// typed. How the system is reached, as through a group or a router, plays no part.
func systemName(params map[string]string) string {
	// A host may be a route, whose passwords stay out of the state.
	host := func(name string) string {
		hops := strings.Split(strings.ToLower(params[name]), "/h/")
		last, _, _ := strings.Cut(hops[len(hops)-1], "/")
		return last
	}
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, strings.TrimSpace(part))
		}
	}
	id := cmp.Or(params["sysid"], params["r3name"])
	add(params["dest"] != "", "destination "+params["dest"])
	add(params["ashost"] != "", fmt.Sprintf("%s, instance %02s", host("ashost"), params["sysnr"]))
	add(params["gwhost"]+params["gwserv"] != "", "gateway "+strings.TrimSpace(host("gwhost")+" "+params["gwserv"]))
	add(params["mshost"] != "", "message server "+host("mshost")+" "+cmp.Or(id, params["msserv"]))
	add(params["wshost"] != "", host("wshost")+" "+params["wsport"])
	return strings.ToLower(strings.Join(parts, ", "))
}

// RFC makes a kind of connection from a program's own way to log on, such as
// [rfc.Gorfc]. State is bound to system and client, which may be any names that
// change when those do.
func RFC(dial rfc.Dial, system, client string) func(agent.Section) (source.Connection, error) {
	return func(s agent.Section) (source.Connection, error) {
		var user, readFunction string
		err := s.Read(agent.Keys{"kind": nil, "user": agent.Text(&user), "read_table_function": agent.Text(&readFunction)})
		return newRFCSystem(dial, source.Logon{System: system, Client: client, User: user}, readFunction), err
	}
}
