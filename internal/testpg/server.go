package testpg

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// keeper makes and starts a server, says so, and removes it when its standard
// input closes. That happens however the process which holds the pipe ends.
const keeper = `
bin=$1 port=$2 dir=$(mktemp -d /tmp/spile-postgres-XXXXXX) || exit
trap '' INT HUP PIPE
trap '"$bin/pg_ctl" stop -D "$dir/data" -m immediate >/dev/null 2>&1; rm -rf "$dir"' EXIT
cd "$dir" && read -r password && echo "$password" > password || exit
{
	"$bin/initdb" -D data -U postgres --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync &&
	"$bin/pg_ctl" start -D data -o "-p $port -h 127.0.0.1 -k '' -F"
} >log 2>&1 </dev/null || { cat log; exit 1; }
echo ready
read -r _
`

// lifeline is the keeper's standard input, which the collector would otherwise close.
var lifeline io.Writer

// Program returns the path of one of PostgreSQL's programs. Debian keeps them off PATH.
func Program(name string) (string, error) {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(debian) > 0 {
		return debian[len(debian)-1], nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", ErrMissing
	}
	return filepath.EvalSymlinks(path)
}

func startServer() (*url.URL, error) {
	initdb, err := Program("initdb")
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	cmd := exec.Command("/bin/sh", "-c", keeper, "keeper", filepath.Dir(initdb), strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	if err := detach(cmd); err != nil {
		return nil, err
	}
	if lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", in, in
	err = cmd.Start()
	if in.Close(); err != nil {
		return nil, err
	}
	password := rand.Text()
	fmt.Fprintln(lifeline, password)
	var said string
	for lines := bufio.NewScanner(out); lines.Scan(); said += "\n" + lines.Text() {
		if lines.Text() == "ready" {
			return &url.URL{Scheme: "postgres", User: url.UserPassword("postgres", password), Host: free.Addr().String(), Path: "/postgres"}, nil
		}
	}
	return nil, fmt.Errorf("PostgreSQL did not start: %w%s", cmd.Wait(), said)
}
