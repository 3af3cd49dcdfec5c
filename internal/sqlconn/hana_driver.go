//go:build !lite

package sqlconn

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	hdb "github.com/SAP/go-hdb/driver"
	"github.com/SAP/go-hdb/driver/unicode/cesu8"
	"golang.org/x/text/transform"

	"github.com/spile-agent/spile/source"
)

func hanaConfig(s *Server, password string) (*hdb.ConnectorConfig, error) {
	defaults := map[string]string{hdb.DSNDatabaseName: s.database(), hdb.DSNTLSRootCAFile: s.options.CAFile}
	if s.verifies() || strings.Contains(s.url.RawQuery, "TLS") {
		defaults[hdb.DSNTLSServerName] = s.host()
	}
	address := s.address(defaults)
	_, port := HANA.usual()
	address.Host = net.JoinHostPort(s.host(), cmp.Or(s.url.Port(), port))
	config, err := hdb.ParseDSNConfig(address.String())
	if err != nil {
		return nil, err
	}
	config.Password, config.ApplicationName, config.FetchSize = password, "spile", 2000
	// The driver's own log may quote values.
	config.Logger = slog.New(slog.DiscardHandler)
	config.CESU8Decoder = func() transform.Transformer { return lenient{cesu8.DefaultDecoder()} }
	config.CESU8Encoder = func() transform.Transformer { return lenient{cesu8.DefaultEncoder()} }
	return config, nil
}

func hanaConnector(s *Server, password string) (driver.Connector, error) {
	config, err := hanaConfig(s, password)
	if err != nil {
		return nil, err
	}
	return hdb.NewConfigConnector(config)
}

// hanaRefusal marks a wrong password, one that must be changed, and a user who is locked, deactivated or expired.
func hanaRefusal(err error) error {
	if e, ok := errors.AsType[hdb.DBError](err); ok && slices.Contains([]int{10, 20, 414, 415, 416, 663}, e.Code()) {
		return fmt.Errorf("%w: %s", source.ErrLogonRefused, e.Text())
	}
	return err
}

// hanaFailure keeps the text of the errors that are about the statement, the rights or the server.
func hanaFailure(err error) error {
	e, ok := errors.AsType[hdb.DBError](err)
	switch {
	case ok && !slices.Contains([]int{4, 7, 131, 133, 139, 257, 258, 259, 260, 264, 362, 391, 414, 613}, e.Code()):
		return HANA.withheld(strconv.Itoa(e.Code()))
	case err != nil && strings.Contains(err.Error(), "conversion"):
		return errors.New("a value to compare with does not fit its column's type")
	}
	return err
}

// lenient passes on the bytes that are no character, such as half a surrogate
// pair, where the driver would fail. The cell is then repaired and counted as
// from any source, and as a key it goes back as it is stored.
type lenient struct{ transform.Transformer }

func (l lenient) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for {
		wrote, read, err := l.Transformer.Transform(dst[nDst:], src[nSrc:], atEOF)
		nDst, nSrc = nDst+wrote, nSrc+read
		if _, invalid := errors.AsType[*cesu8.DecodeError](err); !invalid {
			return nDst, nSrc, err
		}
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		dst[nDst] = src[nSrc]
		nDst, nSrc = nDst+1, nSrc+1
	}
}

// TransformNumChar also counts the characters, by which the driver finds its place in a large text.
func (l lenient) TransformNumChar(dst, src []byte, atEOF bool) (nDst, nSrc, numChar int, err error) {
	nDst, nSrc, err = l.Transform(dst, src, atEOF)
	for _, c := range src[:nSrc] {
		if utf8.RuneStart(c) {
			numChar++
		}
	}
	return nDst, nSrc, numChar, err
}
