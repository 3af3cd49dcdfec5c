//go:build !nosdk

package rfctable

import (
	"context"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc/sdk"
)

func TestThroughTheSDK(t *testing.T) {
	forEach(t, []profile{newSystem, oldVariant}, 20, func(r *rig) {
		path, params := rfcstandin.Library(r.TB, r.sim)
		dial, err := sdk.New(path, params, func(context.Context) (string, error) { return sapsim.Password, nil })
		r.check(err)
		r.open(dial)
		q := r.query("ZALLTYPES", r.beyond()...)
		r.exact(q)
		q.Columns = []string{"ID", "TEXT", "SHORTTEXT"}
		pages, err := r.pages(q)
		r.check(err)
		if !strings.Contains(string(pages[0].Rows), "cut off \xED\xA0\xBD\t") {
			r.Error("half a surrogate pair did not come as it is, to be counted")
		}
		_, err = r.reader.Now(r.Context())
		r.check(err)
	})
}
