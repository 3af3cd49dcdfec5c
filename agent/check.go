package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// Finding is the result of one check.
type Finding struct {
	// Connection is empty where the finding is on this host.
	Connection string `json:"connection"`
	source.Finding
}

// Check finds out whether a sync will work. It tries a logon that was refused
// before, and lets other commands try again once that succeeds. With no names it
// also checks connections that have no entity.
func (a *Agent) Check(ctx context.Context, s Selection) (all []Finding, err error) {
	connections := a.connectionNames()
	if s.Connection != "" {
		if s.Connection, err = a.connection(s.Connection); err != nil {
			return nil, err
		}
		connections = []string{s.Connection}
	}
	entities, err := a.selected(Selection{Names: s.Names})
	if err != nil {
		return nil, err
	}
	all = []Finding{{Finding: a.checkDisk(entities)}}
	refused := map[string]bool{}
	for _, connection := range connections {
		var subjects []source.Subject
		var local []Finding
		for _, e := range entities {
			if e.Connection == connection {
				subject, findings := a.checkHere(ctx, e, refused)
				for _, f := range findings {
					local = append(local, Finding{connection, f.Of(e.Name)})
				}
				subjects = append(subjects, subject)
			}
		}
		if subjects == nil && len(s.Names) > 0 {
			continue
		}
		found := a.checkSystem(ctx, connection, subjects, refused)
		for _, e := range entities {
			if e.Connection == connection && e.isShaped() && !slices.ContainsFunc(found, func(f Finding) bool { return f.Verdict == source.Failed && (f.Entity == "" || f.Entity == e.Name) }) {
				local = append(local, Finding{connection, a.checkShape(ctx, e).Of(e.Name)})
			}
		}
		found = append(found, local...)
		slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Entity, b.Entity) })
		all = append(all, found...)
	}
	return all, context.Cause(ctx)
}

// checkSystem tries no logon whose mark is among those refused in this check.
func (a *Agent) checkSystem(ctx context.Context, connection string, subjects []source.Subject, refused map[string]bool) (all []Finding) {
	report := func(f source.Finding) { all = append(all, Finding{connection, f}) }
	system, live := a.Config.Connections[connection].(source.System)
	if !live {
		report(source.Unsure("source", "it is no live system, and only a sync tells"))
		return all
	}
	remedy, mark := "", a.refusalPath(connection)
	err := a.admitted(ctx, connection, func() error {
		if refused[mark] {
			return fmt.Errorf("not tried, since %w through another connection", source.ErrLogonRefused)
		}
		return system.Check(ctx, subjects, report)
	})
	switch {
	case errors.Is(err, ErrOutsideWindow):
		report(source.Unsure(source.LogonCheck, err.Error()))
		return all
	case errors.Is(err, source.ErrLogonRefused):
		remedy, refused[mark] = "mend the password, or have the user unlocked in SU01; only `spile check` tries again", true
		err = errors.Join(err, a.noteRefusal(mark))
	case err == nil && slices.ContainsFunc(all, func(f Finding) bool { return f.Check == source.LogonCheck && f.Verdict == source.OK }):
		err = forgetRefusal(mark)
	}
	if err != nil {
		report(source.Judge(source.LogonCheck, "", err, remedy))
	}
	return all
}

func (e *Entity) isShaped() bool { return e.shape() != kv.Shape{} || len(e.Shape.Pseudonymize) > 0 }

// checkShape tries an entity's form on its source's columns.
func (a *Agent) checkShape(ctx context.Context, e *Entity) source.Finding {
	const check = "shape"
	var fields []source.Field
	err := a.browse(ctx, e.Connection, func(system source.System) (err error) {
		fields, err = system.Describe(ctx, e.Settings)
		return err
	})
	if err != nil {
		return source.Unsure(check, err.Error())
	}
	var columns []record.Column
	var key []string
	for _, f := range fields {
		if columns = append(columns, f.Column); f.Key {
			key = append(key, f.Name)
		}
	}
	schema, err := e.Settings.Schema(columns, key)
	if err == nil && len(e.Shape.Pseudonymize) > 0 {
		_, err = a.Config.seal()
	}
	if err == nil {
		_, err = e.Shape.Apply(record.NewBuilder(schema, 0, 0).Batch(), nil, nil)
	}
	return source.Judge(check, "the filter and the columns fit the source", err, "")
}

// checkHere looks at an entity's state and targets.
func (a *Agent) checkHere(ctx context.Context, e *Entity, refused map[string]bool) (source.Subject, []source.Finding) {
	subject, detail := source.Subject{Entity: e.Name, Settings: e.Settings}, "there is none yet"
	var problem error
	err := a.reading(e, func(store *kv.Store) error {
		status, err := a.status(e, store)
		if err != nil {
			return err
		}
		b, err := e.binding(store)
		if err != nil {
			return err
		}
		subject.Notes, err = ownNotes(store)
		if detail, problem = string(status.State), e.stopped(b); problem == nil && status.Error != nil && status.SpilledPackages > 0 {
			problem = errors.New(*status.Error)
		} else if problem == nil && a.wanted(e, b.state) != "" {
			problem = a.mayRead(e, b.state)
		}
		return err
	})
	findings := []source.Finding{source.Judge("state", detail, cmp.Or(errors.Unwrap(err), problem), "")}
	if errors.Is(err, ErrLocked) {
		findings[0] = source.Unsure("state", "another spile process is at work on it")
		subject.Settings.InitialOnly = true // without its notes, its subscription would pass for another's
	}
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		findings = append(findings, source.Judge("target "+name, "it can be written", a.checkTarget(ctx, e, name, refused), "mend the target's settings, or its permissions"))
	}
	return subject, findings
}

// checkDisk wants room to read the largest entity again beside its rows.
func (a *Agent) checkDisk(entities []*Entity) source.Finding {
	const remedy = "make room, or move `state`"
	need := a.Config.reserve()
	for _, e := range entities {
		if info, err := os.Stat(e.state); err == nil {
			need = max(need, info.Size())
		}
	}
	free, err := disk.Writable(a.Config.State)
	if err == nil && free < need {
		err = fmt.Errorf("%s has %s free, and a round may need %s", a.Config.State, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(need)))
	}
	return source.Judge("disk", fmt.Sprintf("%s has %s free", a.Config.State, humanize.IBytes(uint64(free))), err, remedy)
}
