//go:build !lite

package sqlconn

import (
	"testing"

	hdb "github.com/SAP/go-hdb/driver"
	"github.com/SAP/go-hdb/driver/unicode/cesu8"
	mssql "github.com/microsoft/go-mssqldb"
	"golang.org/x/text/transform"

	"github.com/spile-agent/spile/internal/fixture"
)

func TestHalfASurrogatePairPassesHANAsDriverBothWays(t *testing.T) {
	const high, low = "\xed\xa0\xbd", "\xed\xba\x9a"
	decoder, wire, text := lenient{cesu8.DefaultDecoder()}, high+low+"a"+high+"bcd"+high, "\U0001F69Aa"+high+"bcd"+high
	decoded, _, _ := transform.String(decoder, wire)
	encoded, _, _ := transform.String(lenient{cesu8.DefaultEncoder()}, text)
	_, _, units, _ := decoder.TransformNumChar(make([]byte, 64), []byte(wire), true)
	fixture.Same(t, []string{decoded, encoded}, []string{text, wire})
	fixture.Same(t, units, 8)
}

type hanaError struct {
	hdb.DBError
	code int
}

func (e hanaError) Code() int     { return e.code }
func (e hanaError) Text() string  { return "quoted" }
func (e hanaError) Error() string { return e.Text() }

func TestOnlyHarmlessMessagesOfTheOtherServersAreShown(t *testing.T) {
	fixture.Fails(t, hanaFailure(hanaError{code: 258}), "quoted")
	fixture.Fails(t, sqlServerFailure(mssql.Error{Number: 229, Message: "quoted"}), "quoted")
	fixture.Fails(t, sqlServerFailure(mssql.Error{Number: 3952}), "ALLOW_SNAPSHOT_ISOLATION")
	fixture.Same(t, hanaFailure(hanaError{code: 339}).Error(), HANA.withheld("339").Error())
	fixture.Same(t, sqlServerFailure(mssql.Error{Number: 245, Message: "quoted"}).Error(), SQLServer.withheld("245").Error())
}
