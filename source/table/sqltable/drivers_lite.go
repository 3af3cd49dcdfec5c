//go:build lite

package sqltable

import "fmt"

func driverOf(d *dialect) (dial, error) {
	return nil, fmt.Errorf("this spile was built with the tag lite, which leaves out the driver for %s; use a build without it", d.name)
}
