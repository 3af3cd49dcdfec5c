package rfcstandin

import (
	"bufio"
	"context"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
)

// Bridge is the far end of the stand-in library's connections, on loopback.
//
// The library opens with a [Logon], and then sends requests: opDescribe and a
// name, or opCall, a name and the inputs. Each answer is a return code, a key
// and a message, and on success a description or the outputs. Values come in the
// description's order, a table as its number of rows and their fields.
type Bridge struct {
	sim  *sapsim.Server
	gate Gate
	port string
	last atomic.Pointer[Logon]
}

const (
	opDescribe = 1
	opCall     = 2
)

// Logon is what the library was given for a logon, and its state just before.
type Logon struct {
	Params        map[string]string
	CryptoLibrary string
	// Handles counts open connections and functions, and Allocations the blocks
	// of memory outside the cache of descriptions.
	Handles, Allocations int
	// Misuses counts the times that a handle was used or freed during its call.
	Misuses int
}

// StartBridge serves until the test ends. gate may be nil.
func StartBridge(t testing.TB, sim *sapsim.Server, gate Gate) *Bridge {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	b := &Bridge{sim: sim, gate: gate, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); listener.Close(); running.Wait() })
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				b.serve(&wire{in: bufio.NewReader(conn), out: bufio.NewWriter(conn)})
			})
		}
	})
	return b
}

// Params returns the connection parameters that reach the bridge.
func (b *Bridge) Params() map[string]string {
	params := b.sim.Params()
	params["gwserv"] = b.port
	return params
}

// Dest returns a value of the parameter dest that reaches the bridge. It acts
// as an entry in sapnwrfc.ini that holds client, user and password.
func (b *Bridge) Dest() string { return "SIM_" + b.port }

// LastLogon returns the latest attempt, or nil.
func (b *Bridge) LastLogon() *Logon { return b.last.Load() }

func (b *Bridge) serve(w *wire) {
	logon := Logon{Handles: w.number(), Allocations: w.number(), Misuses: w.number(), CryptoLibrary: w.text(), Params: map[string]string{}}
	for range w.number() {
		name := w.text()
		logon.Params[name] = w.text()
	}
	b.last.Store(&logon)
	params := map[string]string{}
	if logon.Params["dest"] == b.Dest() {
		params = map[string]string{"client": sapsim.Client, "user": sapsim.User, "passwd": sapsim.Password}
	}
	maps.Copy(params, logon.Params)
	session, result := logOn(b.sim, params, b.gate)
	w.putOutcome(result)
	for w.out.Flush() == nil && !result.endsSession() {
		op, name := w.number(), w.text()
		if w.err != nil {
			return
		}
		if op == opDescribe {
			result = describe(w, session, name)
		} else {
			result = call(w, session, name)
		}
	}
}

func describe(w *wire, session *sapsim.Session, name string) outcome {
	parameters, err := session.Interface(name)
	result := outcomeOf(err)
	if w.putOutcome(result); err == nil {
		w.putDescription(sapsim.Parameter{Name: name, Kind: kindStructure, Fields: parameters})
	}
	return result
}

func call(w *wire, session *sapsim.Session, name string) outcome {
	parameters, err := session.Interface(name)
	if err != nil {
		// Without its description the request cannot be read.
		return outcome{rc: rcLost}
	}
	in := w.inputs(parameters)
	if w.err != nil {
		return outcomeOf(w.err)
	}
	out, err := session.Call(name, in)
	result := outcomeOf(err)
	if w.putOutcome(result); err == nil {
		w.putOutputs(parameters, out)
	}
	return result
}

// The simulator's kinds that are no scalars.
const (
	kindStructure = 'u'
	kindTable     = 'h'
)

// putOutcome says nothing of a lost connection, which the library finds closed.
func (w *wire) putOutcome(o outcome) {
	if o.rc != rcLost {
		w.putNumber(o.rc)
		w.putText(o.key)
		w.putText(o.message)
	}
}

func (w *wire) putDescription(p sapsim.Parameter) {
	types := map[byte]int{
		'C': 0, 'D': 1, 'P': 2, 'T': 3, 'X': 4, kindTable: 5, 'N': 6, 'F': 7, 'I': 8, 's': 9, 'b': 10,
		kindStructure: 17, 'g': 29, 'y': 30, '8': 31,
	}
	w.putText(p.Name)
	w.putNumber(types[p.Kind])
	w.putNumber(map[sapsim.Direction]int{sapsim.Import: 1, sapsim.Export: 2, sapsim.Tables: 7}[p.Direction])
	w.putNumber(p.Length)
	w.putNumber(len(p.Fields))
	for _, f := range p.Fields {
		w.putDescription(f)
	}
}

func (w *wire) inputs(parameters []sapsim.Parameter) sapsim.Arguments {
	in := sapsim.Arguments{Scalars: map[string]string{}, Tables: map[string][]map[string]string{}}
	for _, p := range parameters {
		switch {
		case p.Direction == sapsim.Export:
		case p.Kind == kindTable:
			for range w.number() {
				row := map[string]string{}
				w.fields(row, "", p.Fields...)
				in.Tables[p.Name] = append(in.Tables[p.Name], row)
			}
		default:
			w.fields(in.Scalars, "", p)
		}
	}
	return in
}

func (w *wire) fields(into map[string]string, prefix string, fields ...sapsim.Parameter) {
	for _, f := range fields {
		if f.Kind == kindStructure {
			w.fields(into, f.Name+"-", f.Fields...)
		} else {
			into[prefix+f.Name] = stored(f, w.text())
		}
	}
}

// stored is an input as ABAP sees it.
func stored(p sapsim.Parameter, text string) string {
	if p.Kind == 'C' {
		return strings.TrimRight(text, " ")
	}
	return text
}

func (w *wire) putOutputs(parameters []sapsim.Parameter, out sapsim.Arguments) {
	for _, p := range parameters {
		switch {
		case p.Direction == sapsim.Import:
		case p.Kind == kindTable:
			w.putNumber(len(out.Tables[p.Name]))
			for _, row := range out.Tables[p.Name] {
				w.putFields(row, "", p.Fields...)
			}
		default:
			w.putFields(out.Scalars, "", p)
		}
	}
}

func (w *wire) putFields(from map[string]string, prefix string, fields ...sapsim.Parameter) {
	for _, f := range fields {
		switch text := from[prefix+f.Name]; f.Kind {
		case kindStructure:
			w.putFields(from, f.Name+"-", f.Fields...)
		case 'P':
			// The real library's separator may depend on the locale.
			w.putText(strings.Replace(text, ".", ",", 1))
		default:
			w.putText(text)
		}
	}
}
