//go:build !lite

package sqlconn

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
)

func sqlServerConfig(s *Server, password string) (msdsn.Config, error) {
	address := s.address(map[string]string{
		msdsn.Encrypt: "true", msdsn.TrustServerCertificate: strconv.FormatBool(!s.verifies()),
		msdsn.Database: s.database(), msdsn.AppName: "spile", msdsn.PacketSize: "16383",
	})
	// To the driver the path is an instance, as it is here only beside ?database=.
	if s.params[msdsn.Database] == "" {
		address.Path = ""
	}
	config, err := msdsn.Parse(address.String())
	if err != nil {
		return config, err
	}
	config.Password, config.Encoding.Timezone, config.LogFlags = password, nil, 0
	if s.options.CAFile == "" {
		return config, nil
	}
	if config.TLSConfig == nil || config.TLSConfig.InsecureSkipVerify {
		return config, errors.New("ca_file cannot go with a url that turns the verification of the server off")
	}
	trusted, err := secure.TLS(s.options.CAFile, "", "")
	if err == nil {
		config.TLSConfig.RootCAs = trusted.RootCAs
	}
	return config, err
}

func sqlServerConnector(s *Server, password string) (driver.Connector, error) {
	config, err := sqlServerConfig(s, password)
	if err != nil {
		return nil, err
	}
	return mssql.NewConnectorConfig(config), nil
}

// sqlServerRefusal marks a wrong password, one that has expired, and a login that is disabled or locked.
// A database that cannot be opened ends in the same number, and may only be starting.
func sqlServerRefusal(err error) error {
	e, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return err
	}
	if at := slices.IndexFunc(e.All, func(e mssql.Error) bool { return e.Number == 4060 }); at >= 0 {
		return e.All[at]
	}
	if slices.Contains([]int32{18452, 18456, 18470, 18486, 18487, 18488}, e.Number) {
		return fmt.Errorf("%w: %s", source.ErrLogonRefused, e.Message)
	}
	return err
}

// sqlServerFailure keeps the text of the errors that are about the statement, the rights or the server.
func sqlServerFailure(err error) error {
	e, ok := errors.AsType[mssql.Error](err)
	switch {
	case !ok:
		return err
	case e.Number == 3952:
		return errors.New("a read without a key needs one point in time, which this database does not offer; " +
			"set `key:`, or have ALLOW_SNAPSHOT_ISOLATION turned on")
	case slices.Contains([]int32{102, 156, 207, 208, 229, 230, 262, 297, 300, 306, 402, 701, 916, 1205, 1222, 3958, 3961, 8003, 8623, 40501, 40613}, e.Number):
		return err
	}
	return SQLServer.withheld(fmt.Sprint(e.Number))
}
