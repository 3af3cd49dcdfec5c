// Package socket makes private Unix sockets, at paths of any length.
package socket

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spile-agent/spile/internal/disk"
)

// short calls do with a path to a file that fits a socket's address.
func short(path string, do func(address string) error) error {
	const longest = 100
	if len(path) <= longest {
		return do(path)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	if runtime.GOOS == "linux" {
		f, err := os.Open(folder)
		if err != nil {
			return err
		}
		defer f.Close()
		return do(fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), filepath.Base(path)))
	}
	link := filepath.Join(os.TempDir(), rand.Text()[:10])
	if err := os.Symlink(folder, link); err != nil {
		return err
	}
	defer os.Remove(link)
	return do(filepath.Join(link, filepath.Base(path)))
}

// Dial connects to a socket, whose name must be short.
func Dial(path string) (conn net.Conn, err error) {
	err = short(path, func(address string) error {
		conn, err = net.Dial("unix", address)
		return err
	})
	return conn, err
}

// Listener answers at a socket.
type Listener struct {
	listener *net.UnixListener
	path     string
	file     os.FileInfo
}

// Listen puts a socket at path, in place of any other, and hands each connection to
// serve, which must not block. Only the owner can connect, whoever may enter the folder.
func Listen(path string, serve func(net.Conn)) (*Listener, error) {
	for _, old := range disk.Leftovers(path) {
		_ = os.RemoveAll(old) // one that stays does no harm
	}
	private, l := disk.TempName(path), &Listener{path: path}
	if err := os.Mkdir(private, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	made := filepath.Join(private, "s")
	err := short(made, func(address string) (err error) {
		l.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	l.listener.SetUnlinkOnClose(false)
	l.file, err = os.Lstat(made)
	if err = errors.Join(err, os.Chmod(made, 0o600), os.Rename(made, path)); err != nil {
		return nil, errors.Join(err, l.listener.Close())
	}
	go func() {
		for {
			if conn, err := l.listener.Accept(); err == nil {
				serve(conn)
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(10 * time.Millisecond) // there may be no file descriptor left
			}
		}
	}()
	return l, nil
}

// Close removes the socket, unless another has taken its place. Connections stay open.
func (l *Listener) Close() {
	if there, err := os.Lstat(l.path); err == nil && os.SameFile(there, l.file) {
		_ = os.Remove(l.path) // one that stays answers nobody
	}
	_ = l.listener.Close()
}
