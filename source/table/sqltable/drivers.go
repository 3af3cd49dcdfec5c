//go:build !lite

package sqltable

import "time"

// logonTimeout bounds a logon, unless the url does.
const logonTimeout = 30 * time.Second

func driverOf(d *dialect) (dial, error) {
	return map[*dialect]dial{postgres: dialPostgres, hana: dialHANA, sqlServer: dialSQLServer}[d], nil
}
