package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/internal/sapsim"
)

// simulatedMark starts a configuration that spile wrote for its simulator.
const simulatedMark = "# For spile's simulator, which is not SAP.\n"

// simulatedEntity is an entity of the simulator under its name in a configuration.
type simulatedEntity struct{ name, object string }

// simulatedConfig has both connections, and reads the entities through one.
func simulatedConfig(sim *sapsim.Server, overOData bool, entities []simulatedEntity) string {
	text := simulatedMark + fmt.Sprintf(`connections:
  simulator:
    kind: rfc
    driver: builtin
    params: {ashost: "%s", sysnr: 00, gwserv: %d, client: %s, user: %s, lang: EN}
    password_command: echo %s
  gateway:
    kind: odata
    url: %s
    client: %[3]s
    user: %[4]s
    password_command: echo %[5]s
defaults:
  connection: %[7]s
  quiet_period: 200ms
targets:
  lake: {kind: snapshot, url: out}
entities:
`, sim.Host(), sim.Port(), sapsim.Client, sapsim.User, sapsim.Password, sim.ODataURL(), map[bool]string{false: "simulator", true: "gateway"}[overOData])
	for _, e := range entities {
		if overOData {
			e.object = sim.Entity(e.object).ODataObject()
		}
		text += fmt.Sprintf("  %s: {object: %s}\n", e.name, e.object)
	}
	return text
}

func (p *program) simulateCommand() *cli.Command {
	return &cli.Command{
		Name: "simulate", Usage: "run a simulated SAP system on loopback, and print a configuration for it",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:0", Usage: "the loopback `ADDRESS` for RFC; port 0 takes a free one"},
			&cli.StringFlag{Name: "listen-odata", Value: "127.0.0.1:0", Usage: "the loopback `ADDRESS` for OData"},
			switchFlag("odata", "make the configuration read its entities over OData"),
			&cli.IntFlag{Name: "rows", Value: 10_000, Usage: "start with `N` sales orders"},
			&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "the `N` that decides all rows and changes"},
			&cli.IntFlag{Name: "changes", Value: 10, Usage: "make `N` changes to each entity in each interval"},
			&cli.DurationFlag{Name: "every", Value: time.Second, Usage: "the `INTERVAL`"},
		},
		Action: withArgs(0, 0, p.simulate),
	}
}

func (p *program) simulate(c *cli.Context) error {
	if c.Int("rows") < 1 || c.Int("changes") < 0 || c.Duration("every") <= 0 {
		return wrongUsage(c, "--rows and --every must be above 0, and --changes cannot be below")
	}
	sim, err := sapsim.Start(sapsim.Options{Addr: c.String("listen"), ODataAddr: c.String("listen-odata"), Seed: c.Uint64("seed"), Rows: c.Int("rows")})
	if err != nil {
		return err
	}
	defer sim.Close()
	entities := []simulatedEntity{{"salesorder", "I_SalesOrder"}, {"salesorderitem", "I_SalesOrderItem"}, {"alltypes", "ZI_AllTypes"}, {"wide", "ZI_Wide"}}
	if _, err := fmt.Fprint(p.stdout, simulatedConfig(sim, c.Bool("odata"), entities)); err != nil {
		return err
	}
	fmt.Fprintf(p.stderr, "the simulator listens on %s port %d and at %s until it is interrupted\n", sim.Host(), sim.Port(), sim.ODataURL())
	for tick := time.Tick(c.Duration("every")); ; {
		select {
		case <-c.Done():
			return nil
		case <-tick:
			for _, e := range entities {
				sim.Entity(e.object).Churn(c.Int("changes"))
			}
		}
	}
}
