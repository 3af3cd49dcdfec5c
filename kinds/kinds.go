// Package kinds is the one place that maps each `kind` of the configuration to
// its package.
package kinds

import (
	"maps"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata"
	"github.com/spile-agent/spile/source/replay"
	"github.com/spile-agent/spile/target"
)

// All returns every kind of connection and target. A program may add its own.
func All() agent.Kinds {
	return agent.Kinds{
		Folder: folderAt,
		Connections: map[string]func(agent.Section) (source.Connection, error){
			"rfc":    rfcConnection,
			"odata":  odataConnection,
			"sql":    sqlConnection,
			"replay": replayConnection,
		},
		Targets: map[string]func(agent.Section) (target.Target, error){
			"snapshot":    snapshotTarget,
			"changefiles": changeFilesTarget,
			"deltalake":   deltaLakeTarget,
			"kafka":       kafkaTarget,
			"database":    databaseTarget,
		},
	}
}

func odataConnection(s agent.Section) (source.Connection, error) {
	var o odata.Options
	var password agent.Password
	keys := password.Keys()
	maps.Copy(keys, agent.Keys{
		"kind": nil, "url": agent.Text(&o.URL), "client": agent.Text(&o.Client), "insecure": agent.Switch(&o.Insecure),
		"user": agent.Text(&o.User), "token_url": agent.Text(&o.TokenURL), "scopes": agent.List(&o.Scopes),
		"ca_file": agent.Path(&o.CAFile), "cert_file": agent.Path(&o.CertFile), "key_file": agent.Path(&o.KeyFile),
	})
	if err := s.Read(keys, "url"); err != nil {
		return nil, err
	}
	o.Password = password.Reader()
	c, err := odata.NewConnection(o)
	return c, s.Fail(err)
}

func replayConnection(s agent.Section) (source.Connection, error) {
	var c replay.Connection
	err := s.Read(agent.Keys{"kind": nil, "path": agent.Path(&c.Path)}, "path")
	return c, err
}
