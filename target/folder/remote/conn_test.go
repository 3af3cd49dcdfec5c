package remote

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilenceEndsAConnectionButSlownessDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn, began := watched{near}, time.Now()
		go func() {
			for range 8 {
				time.Sleep(Silence / 2)
				_, _ = io.CopyN(io.Discard, far, 256<<10)
			}
		}()
		go func() { _, _ = conn.Write(make([]byte, 8*256<<10)) }()
		_, err := conn.Read(make([]byte, 1))
		if took := time.Since(began); !errors.Is(err, os.ErrDeadlineExceeded) || took < 4*Silence || took > 5*Silence {
			t.Errorf("after %v: %v", took, err)
		}
	})
}
