package rfcstandin

import (
	"errors"

	"github.com/spile-agent/spile/internal/sapsim"
)

// Gate runs before each logon, and may block. An error is a network failure.
type Gate func() error

// outcome is a result as SAP's library reports it. The zero value is success.
type outcome struct {
	rc                 int
	code, key, message string
}

const (
	rcLost      = 1
	rcException = 5
)

func outcomeOf(err error) outcome {
	if err == nil {
		return outcome{}
	}
	if key, ok := errors.AsType[sapsim.Exception](err); ok {
		return outcome{rcException, "RFC_ABAP_EXCEPTION", string(key), string(key)}
	}
	if dump, ok := errors.AsType[sapsim.Dump](err); ok {
		return outcome{3, "RFC_ABAP_RUNTIME_FAILURE", dump.ID, dump.Text}
	}
	return outcome{rcLost, "RFC_COMMUNICATION_FAILURE", "RFC_COMMUNICATION_FAILURE", "the connection was lost: " + err.Error()}
}

func (o outcome) endsSession() bool { return o.rc != 0 && o.rc != rcException }

func logOn(sim *sapsim.Server, params map[string]string, gate Gate) (*sapsim.Session, outcome) {
	if gate != nil {
		if err := gate(); err != nil {
			return nil, outcomeOf(err)
		}
	}
	session, err := sim.LogOn(params["client"], params["user"], params["passwd"])
	if err != nil {
		return nil, outcome{2, "RFC_LOGON_FAILURE", "RFC_LOGON_FAILURE", err.Error()}
	}
	return session, outcome{}
}
