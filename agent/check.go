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
	for _, connection := range connections {
		var subjects []source.Subject
		var local []Finding
		for _, e := range entities {
			if e.Connection == connection {
				subject, findings := a.checkHere(e)
				for _, f := range findings {
					local = append(local, Finding{connection, f.Of(e.Name)})
				}
				subjects = append(subjects, subject)
			}
		}
		if subjects == nil && len(s.Names) > 0 {
			continue
		}
		found := append(a.checkSystem(ctx, connection, subjects), local...)
		slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Entity, b.Entity) })
		all = append(all, found...)
	}
	return all, context.Cause(ctx)
}

func (a *Agent) checkSystem(ctx context.Context, connection string, subjects []source.Subject) (all []Finding) {
	report := func(f source.Finding) { all = append(all, Finding{connection, f}) }
	system, live := a.Config.Connections[connection].(source.System)
	if !live {
		report(source.Unsure("source", "it is no live system, and only a sync tells"))
		return all
	}
	remedy := ""
	err := system.Check(ctx, subjects, report)
	if errors.Is(err, source.ErrLogonRefused) {
		remedy = "mend the password, or have the user unlocked in SU01; only `spile check` tries again"
		err = errors.Join(err, a.noteRefusal(connection))
	} else if err == nil {
		err = a.forgetRefusal(connection)
	}
	if err != nil {
		report(source.Judge("logon", "", err, remedy))
	}
	return all
}

// checkHere looks at an entity's state and targets.
func (a *Agent) checkHere(e *Entity) (source.Subject, []source.Finding) {
	subject, detail := source.Subject{Entity: e.Name, Settings: e.Settings}, "there is none yet"
	var problem error
	err := a.reading(e, func(store *kv.Store) error {
		status, err := readStatus(e, store)
		if err != nil {
			return err
		}
		b, err := e.binding(store)
		if err != nil {
			return err
		}
		switch detail = string(status.State); {
		case status.State == Dropped:
			problem = fmt.Errorf("the entity is dropped; `spile reload %s` starts it again", e.Name)
		case b.hold != nil:
			problem = b.hold
		case status.Error != nil && status.SpilledPackages > 0, status.State == Held && b.waitsForDecision:
			problem = errors.New(*status.Error)
		}
		subject.Notes, err = store.Notes()
		return err
	})
	findings := []source.Finding{source.Judge("state", detail, cmp.Or(errors.Unwrap(err), problem), "")}
	if errors.Is(err, ErrLocked) {
		findings[0] = source.Unsure("state", "another spile process is at work on it")
		subject.Settings.InitialOnly = true // without its notes, its subscription would pass for another's
	}
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		findings = append(findings, source.Judge("target "+name, "it can be written", e.Targets[name].Check(e.Name), "mend the target's `url`, or its permissions"))
	}
	return subject, findings
}

// checkDisk wants room to read the largest entity again beside its rows.
func (a *Agent) checkDisk(entities []*Entity) source.Finding {
	const remedy = "make room, or move `state`"
	need := a.Config.Memory / 4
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
