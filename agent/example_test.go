package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/rfc"
)

const exampleConfig = `
connections:
  s4: {kind: gorfc}
entities:
  salesorder: {connection: s4, object: I_SalesOrder, quiet_period: 50ms}
targets:
  lake: {kind: snapshot, url: out}
`

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// A program hands the agent its own gorfc connection, and replicates through it.
func Example() {
	sap := must(sapsim.Start(sapsim.Options{Rows: 100}))
	defer sap.Close()
	// With SAP, this is the result of gorfc.ConnectionFromParams.
	conn := rfcstandin.Gorfc(sap)

	folder := must(os.MkdirTemp("", "spile"))
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "spile.yaml")
	if err := os.WriteFile(path, []byte(exampleConfig), 0o600); err != nil {
		log.Panic(err)
	}

	known := kinds.All()
	known.Connections["gorfc"] = kinds.RFC(rfc.Gorfc(conn), "S4H", "100")
	a := &agent.Agent{Config: must(agent.LoadConfig(path, known))}
	for range 2 {
		err := a.Sync(context.Background(), agent.SyncRequest{}, func(r agent.SyncResult) {
			fmt.Printf("%s: %d rows, %d deleted, published to %v\n", r.Entity, r.Rows, r.Deleted, r.Published)
		})
		if err != nil {
			log.Panic(err)
		}
		sap.Entity("I_SalesOrder").Delete("0000000007")
	}
	// Output:
	// salesorder: 100 rows, 0 deleted, published to [lake]
	// salesorder: 99 rows, 1 deleted, published to [lake]
}
