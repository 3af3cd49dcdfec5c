// Command logon logs on to the dest in its argument and prints the system's name.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/sdk"
)

func main() {
	dial, err := sdk.New("", map[string]string{"dest": os.Args[1]}, nil)
	if err != nil {
		log.Fatal("New: ", err)
	}
	conn, err := dial(context.Background())
	if err != nil {
		log.Fatal("Dial: ", err)
	}
	out, err := conn.Call(context.Background(), "RFC_SYSTEM_INFO", rfc.Params{})
	if err != nil {
		log.Fatal("Call: ", err)
	}
	fmt.Print("system ", out.Fields["RFCSI_EXPORT-RFCSYSID"].Text)
}
