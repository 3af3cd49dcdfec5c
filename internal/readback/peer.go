package readback

import (
	"os"
	"os/exec"
	"testing"
)

// Peer returns the path of a program that a test needs. Where it is missing the
// test is skipped, or fails if SPILE_REQUIRE_PEERS is set.
func Peer(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("SPILE_REQUIRE_PEERS") != "" {
		t.Fatalf("SPILE_REQUIRE_PEERS is set, and %s is not on PATH", name)
	}
	if err != nil {
		t.Skipf("this test needs %s, which is not on PATH", name)
	}
	return path
}
