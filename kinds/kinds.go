// Package kinds is the one place that maps each `kind` of the configuration to
// its package.
package kinds

import (
	"cmp"
	"strings"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/rfc/builtin"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/pipeline"
	"github.com/spile-agent/spile/source/replay"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/snapshot"
)

// All returns every kind of connection and target. A program may add its own.
func All() agent.Kinds {
	return agent.Kinds{
		Connections: map[string]func(agent.Section) (source.Connection, error){
			"rfc":    rfcConnection,
			"replay": replayConnection,
		},
		Targets: map[string]func(agent.Section) (target.Target, error){
			"snapshot": snapshotTarget,
		},
	}
}

func rfcConnection(s agent.Section) (source.Connection, error) {
	var driver string
	var password agent.Password
	params := map[string]string{}
	keys := password.Keys()
	keys["kind"], keys["driver"], keys["params"] = nil, agent.Text(&driver), agent.Table(params)
	if err := s.Read(keys, "params"); err != nil {
		return nil, err
	}
	// builtin sends all in the clear, so it is never the default.
	if !strings.EqualFold(driver, "builtin") {
		return nil, s.Errorf("the RFC driver %q is not in this build; set `driver: builtin`, which needs nothing installed but does not encrypt", cmp.Or(driver, "sdk"))
	}
	dial, err := builtin.New(params, password.Read)
	if err != nil {
		return nil, s.Fail(err)
	}
	if !password.IsSet() {
		return nil, s.Errorf("an rfc connection needs password_env, password_file or password_command")
	}
	return pipeline.NewConnection(dial, systemName(params)), nil
}

// systemName spells a system and client the same however the parameters were typed.
func systemName(params map[string]string) string {
	number := func(name string) string { return cmp.Or(strings.TrimLeft(params[name], "0"), "0") }
	name := params["ashost"] + ", instance " + number("sysnr")
	if gateway := strings.TrimSpace(params["gwhost"] + " " + params["gwserv"]); gateway != "" {
		name += ", gateway " + gateway
	}
	return strings.ToLower(name) + ", client " + number("client")
}

func replayConnection(s agent.Section) (source.Connection, error) {
	var c replay.Connection
	err := s.Read(agent.Keys{"kind": nil, "path": agent.Path(&c.Path)}, "path")
	return c, err
}

func snapshotTarget(s agent.Section) (target.Target, error) {
	t := snapshot.Target{Codec: parquetw.Zstd}
	err := s.Read(agent.Keys{"kind": nil, "url": agent.Path(&t.Folder), "compression": agent.Parsed(&t.Codec, parquetw.ParseCodec)}, "url")
	return t, err
}
