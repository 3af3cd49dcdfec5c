package sdk

import (
	"fmt"
	"strings"

	"github.com/spile-agent/spile/rfc/internal/driver"
)

// caller is what one goroutine needs to call the library.
type caller struct {
	*library
	// info describes the latest failure.
	info    errorInfo
	secrets []string
}

func (c *caller) check(rc returnCode) error {
	if rc == rcOK {
		return nil
	}
	return c.failure(rc)
}

func (c *caller) checkHandle(h handle) error {
	if h != 0 {
		return nil
	}
	return c.failure(c.info.code)
}

func (c *caller) failure(rc returnCode) error {
	code := fmt.Sprint("return code ", uint32(rc))
	if names := strings.Fields(returnCodeNames); rc < returnCode(len(names)) {
		code = "RFC_" + names[rc]
	}
	return &driver.Failure{
		Code: code, Key: strings.TrimSpace(goString(c.info.key[:])), Message: driver.Redact(goString(c.info.message[:]), c.secrets...),
	}
}
