package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// checkPatience keeps a check short where SAP answers a graph with silence.
const checkPatience = 2 * time.Second

// checker asks SAP one thing after another. A function that the user may not
// call ends the session, so it logs on again where need be.
type checker struct {
	*Connection
	session session
	report  func(source.Finding)
	// logonErr is why there is no session any more.
	logonErr error
	views    map[string]view
	viewsErr error
	list     listing
}

// Check implements [source.System].
func (c *Connection) Check(ctx context.Context, subjects []source.Subject, report func(source.Finding)) error {
	k := &checker{Connection: c, session: session{calls: ctx, patience: checkPatience}}
	k.report = func(f source.Finding) {
		if k.logonErr == nil {
			report(f)
		}
	}
	defer k.hangUp()
	k.system()
	if k.engine() {
		object := "I_DATAEXTRACTIONENABLEDVIEW"
		if len(subjects) > 0 {
			object = strings.ToUpper(subjects[0].Settings.Object)
		}
		k.operators(object)
		k.viewsErr = k.ask(func(s session) (err error) {
			k.views, err = s.views()
			return err
		})
		for _, subject := range subjects {
			k.entity(subject)
		}
	}
	return k.logonErr
}

func (k *checker) hangUp() {
	if k.session.conn != nil {
		k.session.conn.Close()
		k.session.conn = nil
	}
}

func (k *checker) ask(question func(session) error) error {
	if k.session.conn == nil && k.logonErr == nil {
		k.session.conn, k.logonErr = k.dial(k.session.calls)
	}
	if k.logonErr != nil {
		return k.logonErr
	}
	err := question(k.session)
	if err != nil && !is[*rfc.Exception](err) && !is[*engineError](err) && !is[*browserError](err) {
		k.hangUp()
	}
	return err
}

func (k *checker) call(function string, in rfc.Fields) (out rfc.Params, err error) {
	err = k.ask(func(s session) error {
		out, err = s.call(function, rfc.Params{Fields: in})
		return err
	})
	return out, err
}

func (k *checker) system() {
	detail := k.logon.String()
	if info, err := k.call("RFC_SYSTEM_INFO", nil); err == nil {
		detail += fmt.Sprintf(": system %s, release %s", info.Fields["RFCSI_EXPORT-RFCSYSID"].Text, info.Fields["RFCSI_EXPORT-RFCSAPRL"].Text)
	}
	k.report(source.Judge(source.LogonCheck, detail, nil, ""))
}

// engine reports on the engine and its graphs, and tells whether any runs.
func (k *checker) engine() bool {
	const functions = "DHAPE_GRAPH_MANAGER and DHAPE_GRAPH_ROUNDTRIP"
	version, versionErr := k.call("DHAPE_GRAPH_VERSION", nil)
	listErr := k.ask(func(s session) (err error) {
		k.list, err = s.list()
		return err
	})
	answers := listErr == nil || is[*engineError](listErr)
	switch {
	case versionErr == nil:
		k.report(source.Judge("engine", "version "+version.Fields["EV_VERSION"].Text, nil, ""))
	case answers:
		k.report(source.Unsure("engine", "it runs, and does not give its version: "+versionErr.Error()))
	default:
		k.report(source.Judge("engine", "", versionErr, "it takes S/4HANA 2020 or later and S_RFC for the DHAPE_GRAPH modules; without them, use `reader: table` or a connection of `kind: odata`"))
		return false
	}
	if !answers {
		k.report(source.Judge("S_RFC", "", listErr, "grant "+functions))
		return false
	}
	k.report(source.Judge("S_RFC", functions+" answer", nil, ""))
	k.report(source.Judge("S_DHAPEOPR list", listOperator+" runs", listErr, "grant it for "+listOperator+" and internal.outport"))
	return true
}

// operators tries the reader and the eraser on a subscription that does not exist,
// since the fields of their authorisation object are not known.
func (k *checker) operators(object string) {
	id := fmt.Sprintf("%X", rand.Text()[:16])
	judge := func(check, operator string, err error) {
		switch {
		case err == nil:
			k.report(source.Unsure(check, operator+" was not refused, and gave no answer"))
		case says(err, strings.ToLower(id)):
			k.report(source.Judge(check, operator+" runs", nil, ""))
		case says(err, "authori") && says(err, operator):
			k.report(source.Judge(check, "", err, "grant it for "+operator))
		default:
			k.report(source.Unsure(check, "the answer does not tell: "+err.Error()))
		}
	}
	judge("S_DHAPEOPR read", readOperator, k.ask(func(s session) error {
		return s.run(readerConfig{Type: "Existing", ID: id, Object: object, Action: replication, ChunkSize: 1}.operator(), func(g *graph) error {
			_, err := g.poll()
			return err
		})
	}))
	judge("S_DHAPEOPR erase", eraseOperator, k.ask(func(s session) error { return s.runEraser(id) }))
	k.report(k.allOperators())
}

// allOperators looks for the authorisation that must not be granted.
func (k *checker) allOperators() source.Finding {
	const check, granted, denied = "no S_DHAPEOP", "USER_IS_AUTHORIZED", "USER_NOT_AUTHORIZED"
	if k.logon.User == "" {
		return source.Unsure(check, "the connection does not name its user")
	}
	// AUTHORITY_CHECK answers by exception, success included.
	answer := func(object string) string {
		_, err := k.call("AUTHORITY_CHECK", rfc.Fields{"USER": rfc.Text(k.logon.User), "OBJECT": rfc.Text(object)})
		if e, ok := errors.AsType[*rfc.Exception](err); ok {
			return e.Key
		}
		return cmp.Or(err, errors.New("nothing")).Error()
	}
	switch all := answer("S_DHAPEOP"); {
	case all == granted:
		return source.Judge(check, "", errors.New("it is granted, and lets the user run every operator"), "take it out of the user's roles; S_DHAPEOPR is enough")
	case all != denied:
		return source.Unsure(check, "AUTHORITY_CHECK answers "+all)
	case answer("S_DHAPEOPR") != granted:
		// Its fields are not known, so a denial counts only where a check without them can pass.
		return source.Unsure(check, "AUTHORITY_CHECK denies S_DHAPEOPR too, so its denial proves nothing")
	}
	return source.Judge(check, "it is not granted", nil, "")
}

func (k *checker) entity(subject source.Subject) {
	settings, object := subject.Settings, strings.ToUpper(subject.Settings.Object)
	report := func(f source.Finding) { k.report(f.Of(subject.Entity)) }
	var d definition
	err := k.ask(func(s session) (err error) {
		d, err = s.definition(object)
		return err
	})
	report(source.Judge("definition", "S_DHAMBCDS lets the user see "+object, err, "`spile search` finds names; grant S_DHAMBCDS for it, and S_RFC for DHAMB_SERVICE_DSET_DEFINITION"))
	if err != nil {
		return
	}
	v, listed := k.views[object]
	why := viewListName + " does not list it"
	if k.viewsErr != nil {
		why = k.viewsErr.Error()
		report(source.Unsure("extractable", why))
	} else {
		report(source.Judge("extractable", viewListName+" lists it", unless(listed, why), "annotate it, or a view around it, with @Analytics.dataExtraction.enabled"))
	}
	switch {
	case d.published() || v.released:
		report(source.Judge("released", "SAP has released it", nil, ""))
	case listed:
		report(source.Judge("released", "no, and `allow_unreleased` is set", unless(settings.AllowUnreleased, fmt.Sprintf(unreleased, object)), unreleasedRemedy))
	default:
		report(source.Unsure("released", why))
	}
	report(source.JudgeKey(envelope.Decoder{Settings: settings}.Key(d.dictionary())))
	switch {
	case !settings.Subscribes():
		report(settings.JudgeFullReads())
	case listed:
		report(source.Judge("deletes", "change data capture reports them", unless(v.changeCapture, object+" has no change data capture"),
			"annotate it with delta.changeDataCapture, or set `capture: compare` and `reader: pipeline`"))
	default:
		report(source.Unsure("deletes", why))
	}
	taken := slices.ContainsFunc(k.owners(k.list, []source.Subject{subject}), func(s source.Subscription) bool {
		return s.Entity == "" && strings.EqualFold(s.Name, settings.Subscriber)
	})
	if taken && settings.Subscribes() {
		report(source.Judge("subscription", "", fmt.Errorf(nameTaken, settings.Subscriber), nameTakenRemedy))
	}
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}
