//go:build !nosdk

package sdk

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/rfcstandin"
)

func TestSearchOrder(t *testing.T) {
	file, p := rfcstandin.Library(t, simulate(t))
	lib, empty := filepath.Dir(file), t.TempDir()
	home, link := filepath.Dir(lib), filepath.Join(t.TempDir(), "link.so")
	check(t, os.Symlink(file, link))
	t.Chdir(lib)
	for _, c := range []struct{ library, home, want string }{
		{link, empty, ""},
		{file, empty, ""},
		{filepath.Base(file), empty, ""},
		{lib, empty, ""},
		{home, empty, ""},
		{"", home, ""},
		{empty, home, "from `library`: there is no " + filepath.Join(empty, "lib", filepath.Base(file)) + " and no "},
		{filepath.Join(empty, "absent"), home, filepath.Join(empty, "absent")},
		{"", empty, "from SAPNWRFC_HOME: there is no " + empty},
	} {
		t.Setenv(homeVariable, c.home)
		if err := logOn(t, c.library, p, rightPassword); c.want == "" {
			check(t, err)
		} else {
			wantError(t, err, c.want, "S-user", "SAP Note 2573790", "`driver: builtin`")
		}
	}
}

func TestLibraryInstalledLater(t *testing.T) {
	installed, p := rfcstandin.Library(t, simulate(t))
	file := filepath.Join(filepath.Dir(installed), "later")
	check(t, os.WriteFile(file, []byte("no library"), 0o600))
	dial, err := New(file, p, rightPassword)
	check(t, err)
	_, err = dial(t.Context())
	wantError(t, err, "cannot load SAP's RFC library from `library`", file)
	check(t, os.Rename(installed, file))
	c, err := dial(t.Context())
	check(t, err)
	check(t, c.Close())
}

func TestOtherLibrary(t *testing.T) {
	needLinux(t)
	file, p := rfcstandin.Library(t, simulate(t))
	err := logOn(t, filepath.Join(filepath.Dir(file), "libicudata.so.0"), p, rightPassword)
	wantError(t, err, "not SAP's library, since it lacks RfcOpenConnection")
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test knows Linux's loader only")
	}
}

// buildLogon builds a program as spile is released: without cgo.
func buildLogon(t *testing.T, tags string) string {
	t.Helper()
	needLinux(t)
	program := filepath.Join(t.TempDir(), "logon")
	build := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", program, "./testdata/logon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}

func wantOutput(t *testing.T, program, dest, want string, env ...string) {
	t.Helper()
	run := exec.Command(program, dest)
	run.Env = append([]string{}, env...)
	if output, err := run.CombinedOutput(); !strings.Contains(string(output), want) {
		t.Errorf("with %q: got %q, %v; want %q", env, output, err, want)
	}
}

// What a process has loaded stays loaded, so each case has its own.
func TestLoadingInAFreshProcess(t *testing.T) {
	program, lib := buildLogon(t, ""), filepath.Dir(rfcstandin.Install(t))
	dest := rfcstandin.StartBridge(t, simulate(t), nil).Dest()
	home, path := homeVariable+"="+filepath.Dir(lib), "LD_LIBRARY_PATH="+lib
	wantOutput(t, program, dest, "system SIM", home)
	wantOutput(t, program, dest, "system SIM", path)
	wantOutput(t, program, dest, "from SAPNWRFC_HOME", path, homeVariable+"="+t.TempDir())

	check(t, os.Remove(filepath.Join(lib, "libicuuc.so.0")))
	wantOutput(t, program, dest, "libicuuc.so.0", home)
	// A broken library comes first on the path, so that no installed one is used.
	check(t, os.WriteFile(filepath.Join(lib, "libsapnwrfc.so"), nil, 0o600))
	wantOutput(t, program, dest, "from the system's library path, as neither `library` nor SAPNWRFC_HOME is set", path)
}

func TestTagNosdkIsStatic(t *testing.T) {
	program := buildLogon(t, "nosdk")
	wantOutput(t, program, "S4", "Dial: this build of spile cannot load SAP's RFC library (it has the tag nosdk")
	file, err := elf.Open(program)
	check(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("the program is linked dynamically")
	}
}
