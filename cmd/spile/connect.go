package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/source"
)

const connectCategory = "To connect with no configuration file:"

// connectKeys are the flags that stand for the keys of a connection, or of its params.
var connectKeys = [][2]string{
	{"url", "the `URL` of the folder of OData's services, or of a database"},
	{"ashost", "RFC: the application server's `HOST`"},
	{"sysnr", "RFC: the instance `NUMBER`"},
	{"dest", "RFC: the `NAME` of an entry in sapnwrfc.ini"},
	{"client", "the client's `NUMBER`"},
	{"user", "the user's `NAME`; the password is asked for, or read from standard input"},
	{"password-env", "the `VARIABLE` that holds the password"},
	{"password-file", "the `FILE` that holds the password"},
	{"driver", "RFC: sdk or builtin"},
	{"library", "RFC: the `PATH` of SAP's RFC library"},
	{"token-url", "OData: the OAuth token endpoint's `URL`"},
	{"ca-file", "OData and SQL: the `FILE` of a private CA"},
	{"cert-file", "OData: the `FILE` of a client certificate"},
	{"key-file", "OData: the `FILE` of its key"},
}

// params collects NAME=VALUE flags. A value may hold commas, as an SNC name does.
type params map[string]string

func (p params) String() string { return "" }

func (p params) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		return errors.New("the form is NAME=VALUE")
	}
	p[strings.ToLower(name)] = value
	return nil
}

// connectFlags returns a command's own flags with those that say where to connect.
func connectFlags(own ...cli.Flag) []cli.Flag {
	own = append(own, windowFlag(), &cli.StringFlag{Name: "connection", Usage: "use the configuration's connection `NAME`", DefaultText: "defaults.connection, or its only one"})
	own = append(own, &cli.StringFlag{Name: "reader", Usage: "RFC: read through the `READER` table, for tables and views, or pipeline", DefaultText: "pipeline"})
	for _, key := range connectKeys {
		own = append(own, &cli.StringFlag{Name: key[0], Usage: key[1], Category: connectCategory})
	}
	return append(own,
		&cli.GenericFlag{Name: "param", Usage: "RFC: a further parameter, as `NAME=VALUE`", Value: params{}, Category: connectCategory},
		&cli.BoolFlag{Name: "insecure", Usage: "OData: allow plain http; SQL: do not require verified TLS", DisableDefaultText: true, Category: connectCategory})
}

// withConnection is withAgent for a command that has [connectFlags].
func (p *program) withConnection(args int, run func(*cli.Context, *agent.Agent) error) cli.ActionFunc {
	do := func(c *cli.Context, a *agent.Agent) error {
		switch reader := strings.ToLower(c.String("reader")); reader {
		case "":
		case source.TableReader, source.PipelineReader:
			a.Config.Defaults.Settings.Table.Reader = reader
		default:
			return wrongUsage(c, "--reader must be table or pipeline")
		}
		return run(c, a)
	}
	return withArgs(args, args, func(c *cli.Context) error {
		keys, rfcParams := map[string]string{}, c.Generic("param").(params)
		for _, key := range append(connectKeys, [2]string{"insecure"}) {
			switch name := key[0]; {
			case !c.IsSet(name):
			case !c.IsSet("url") && slices.Contains([]string{"ashost", "sysnr", "dest", "client", "user"}, name):
				rfcParams[name] = c.String(name)
			default:
				keys[strings.ReplaceAll(name, "-", "_")] = c.String(name)
			}
		}
		switch {
		case len(keys)+len(rfcParams) == 0:
			return p.withAgent(args, args, do)(c)
		case c.IsSet("connection"):
			return wrongUsage(c, "--connection takes all from the configuration, and cannot go with the flags that connect without one")
		case c.IsSet("url") && sqlconn.IsURL(keys["url"]):
			keys["kind"] = "sql"
		case c.IsSet("url"):
			keys["kind"] = "odata"
		case rfcParams["ashost"]+rfcParams["dest"]+rfcParams["mshost"]+rfcParams["wshost"] == "":
			return wrongUsage(c, "--url, --ashost or --dest must say where SAP is")
		default:
			keys["kind"] = "rfc"
		}
		if (keys["kind"] == "sql" || keys["user"]+rfcParams["user"] != "") && keys["password_env"]+keys["password_file"] == "" {
			keys["password_prompt"] = "true"
		}
		config, err := agent.ConnectionConfig(keys, rfcParams, kinds.All())
		if err != nil {
			return err
		}
		return do(c, p.agentOf(config))
	})
}

func place(c *cli.Context) agent.Place {
	return agent.Place{Connection: c.String("connection"), Object: c.Args().First()}
}
