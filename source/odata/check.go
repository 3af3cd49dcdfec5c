package odata

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spile-agent/spile/source"
)

// checkPatience keeps a check short where SAP takes its time over the first row.
const checkPatience = 15 * time.Second

// Check implements [source.System].
func (c *Connection) Check(ctx context.Context, subjects []source.Subject, report func(source.Finding)) error {
	return c.visit(ctx, checkPatience, func(s *session) error {
		k := checker{session: s}
		for i := 0; k.logonErr == nil && i < len(subjects); i++ {
			k.entity(ctx, subjects[i])
		}
		if !k.accepted && k.logonErr == nil {
			_, err := collect[service](ctx, s, s.catalogueAddress("$top=1"))
			k.answered(err)
		}
		switch {
		case k.logonErr != nil:
			return k.logonErr
		case k.accepted:
			report(source.Judge(source.LogonCheck, c.Name(), nil, ""))
		default:
			report(source.Unsure(source.LogonCheck, "it was not refused, and no request succeeded"))
		}
		for _, f := range k.findings {
			report(f)
		}
		return nil
	})
}

type checker struct {
	*session
	findings []source.Finding
	// accepted is set once a request has succeeded, and logonErr once none can.
	accepted bool
	logonErr error
}

// answered notes what a request's outcome says of the logon, and tells whether it succeeded.
func (k *checker) answered(err error) bool {
	_, unreachable := errors.AsType[unreachableError](err)
	if k.accepted = k.accepted || err == nil; errors.Is(err, source.ErrLogonRefused) || !k.accepted && (unreachable || errors.Is(err, errSilent)) {
		k.logonErr = err
	}
	return err == nil
}

func (k *checker) entity(ctx context.Context, subject source.Subject) {
	settings := subject.Settings
	report := func(f source.Finding) { k.findings = append(k.findings, f.Of(subject.Entity)) }
	named, err := k.locate(settings.Object)
	var m *metadata
	if err == nil {
		m, err = k.metadata(ctx, named.service)
	}
	var set *entitySet
	if k.answered(err) {
		set, err = m.entitySet(named.Name)
	}
	report(source.Judge("service", "S_SERVICE lets the user open it, and it has the entity set", err, "`spile search` finds names; activate the service, and grant S_SERVICE for it"))
	if err != nil {
		return
	}
	set.service = named.service
	if _, err = k.preview(ctx, set, settings, 1); !k.answered(err) && errors.Is(err, errSilent) {
		report(source.Unsure("extractable", fmt.Sprintf("the first row takes over %v", checkPatience)))
	} else {
		report(source.Judge("extractable", "a read of one row succeeds", err, "look in /IWFND/ERROR_LOG, and in SU53 for a missing authorisation"))
	}
	report(source.Unsure("released", "OData does not tell"))
	report(source.JudgeKey(set.schema(settings)))
	switch {
	case k.logonErr != nil:
		return
	case !settings.Subscribes():
		report(settings.JudgeFullReads())
		return
	case !set.Tracked:
		report(source.Judge("deletes", "", fmt.Errorf(untracked, settings.Object), untrackedRemedy))
		return
	}
	report(source.Unsure("deletes", "the service tracks changes; it reports deletes if its view has change data capture, and OData does not tell"))
	_, err = k.mayLoad(ctx, set, k.notesOf(subject.Notes), settings.Object, false)
	k.answered(err)
	report(source.Judge("subscription", "no other reader has one as this user", err, ""))
}
