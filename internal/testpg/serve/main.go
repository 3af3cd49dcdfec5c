// Serve starts a PostgreSQL for tests on loopback, prints the value for
// SPILE_TEST_POSTGRES, and keeps the server until its own standard input ends.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spile-agent/spile/internal/testpg"
)

func main() {
	address, err := testpg.ServerURL()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(address)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
