//go:build lite

package sqlconn

import "fmt"

func (p Product) built() error {
	return fmt.Errorf("this spile was built with the tag lite, which leaves out the driver for %s; use a build without it", p)
}
