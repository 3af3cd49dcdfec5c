package odata

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// BenchmarkPage times the two passes over a page of 3,000 sales orders.
func BenchmarkPage(b *testing.B) {
	sim, err := sapsim.Start(sapsim.Options{Rows: 3000})
	fixture.Check(b, err)
	defer sim.Close()
	c, err := NewConnection(Options{URL: sim.ODataURL(), Client: sapsim.Client, User: sapsim.User, Password: func(context.Context) (string, error) { return sapsim.Password, nil }})
	fixture.Check(b, err)
	var p source.Package
	var cutter feed.Cutter
	q := query{row: func(row []byte) error { cutter.Add(row); return nil }}
	fixture.Check(b, c.visit(b.Context(), time.Minute, func(s *session) error {
		set, err := s.entitySet(b.Context(), sim.Entity("I_SalesOrder").ODataObject())
		fixture.Check(b, err)
		q.url = s.jsonAddress(set.path(""))
		_, err = s.pages(b.Context(), q)
		fixture.Check(b, err)
		p.Data = cutter.Cut()
		p.Context, err = json.Marshal(set.Context)
		return err
	}))
	b.Run("cut", func(b *testing.B) {
		b.SetBytes(int64(len(p.Data)))
		for b.Loop() {
			_, err := feed.EachRow(bytes.NewReader(p.Data), q.row)
			fixture.Check(b, err)
			cutter.Cut()
		}
	})
	b.Run("decode", func(b *testing.B) {
		b.SetBytes(int64(len(p.Data)))
		for b.Loop() {
			_, err := feed.Decoder{}.Decode(p, &record.Schema{})
			fixture.Check(b, err)
		}
	})
}
