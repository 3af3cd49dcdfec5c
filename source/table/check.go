package table

import (
	"context"
	"errors"
	"slices"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// Check implements [source.System].
func (c *Connection) Check(ctx context.Context, subjects []source.Subject, report func(source.Finding)) error {
	return c.visit(ctx, func(r Reader) error {
		report(source.Judge(source.LogonCheck, c.logon.String(), nil, ""))
		for _, subject := range subjects {
			findings := c.checkEntity(ctx, r, subject.Settings)
			// A reader logs on again after a failed call, and a refusal then must not pass for a finding.
			if _, err := r.Now(ctx); errors.Is(err, source.ErrLogonRefused) {
				return err
			}
			for _, f := range findings {
				report(f.Of(subject.Entity))
			}
		}
		return nil
	})
}

func (c *Connection) checkEntity(ctx context.Context, r Reader, s source.Settings) (all []source.Finding) {
	o, err := c.describe(ctx, r, s)
	if err != nil {
		return []source.Finding{source.Judge("readable", "", err, "`spile search --reader table` finds names")}
	}
	err = o.choose()
	if all = append(all, source.JudgeKey(o.schema, err)); err != nil {
		return all
	}
	_, err = o.firstRows(ctx, 1)
	if all = append(all, source.Judge("readable", "a row of "+o.table.Name+" was asked for", err, "")); err != nil {
		return all
	}
	all = append(all, o.judgeAmounts()...)
	if j, err := o.initialJoin(ctx); err != nil || j != nil {
		if err == nil {
			_, err = o.head(ctx, j.query, 1)
		}
		all = append(all, source.Judge("initial_join", "its table can be read, and its filter fits", err, ""))
	}
	if !s.Subscribes() {
		return append(all, s.JudgeFullReads())
	}
	methods, err := o.captureMethods(ctx)
	if err != nil {
		return append(all, source.Judge("capture", "", err, ""))
	}
	works := true
	for _, m := range methods {
		findings := m.check(ctx, o)
		all = append(all, findings...)
		works = works && !slices.ContainsFunc(findings, func(f source.Finding) bool { return f.Verdict == source.Failed })
	}
	if !works {
		return append(all, source.Unsure("deletes", "that depends on the capture method"))
	}
	return append(all, o.judgeDeletes(methods))
}

// judgeAmounts follows a read, which fails where an amount's currency cannot be found.
func (o *object) judgeAmounts() []source.Finding {
	for _, c := range o.schema.Columns {
		switch c.Amount {
		case record.Shifted:
			return []source.Finding{source.Judge("amounts", "business amounts, shifted by their currencies' decimals", nil, "")}
		case record.Stored:
			return []source.Finding{source.Judge("amounts", "as SAP stores them, without the currency shift", nil, "")}
		}
	}
	return nil
}
