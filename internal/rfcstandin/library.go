// Package rfcstandin stands in for SAP's RFC library and for gorfc, both backed by
// the simulator, so that the drivers on them are tested without SAP's software.
//
// Both are written from public descriptions: agreement with them is no proof of
// agreement with the originals.
package rfcstandin

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

//go:embed testdata/*.c testdata/*.h
var sources embed.FS

// Library returns the file of a stand-in for SAP's library, and the parameters
// with which it reaches sim until the test ends, also from a child process. The
// password is the simulator's.
func Library(t testing.TB, sim *sapsim.Server) (path string, params map[string]string) {
	t.Helper()
	return Install(t), StartBridge(t, sim, nil).Params()
}

// Install lays out a new SDK folder, and returns the library's file in its lib
// folder. Each copy has its own counters and its own cache of descriptions. On
// Linux it loads only after the two libraries beside it, as SAP's needs its ICU.
func Install(t testing.TB) string {
	t.Helper()
	needCompiler(t)
	files, err := compiled()
	if err != nil {
		t.Fatal(err)
	}
	lib := filepath.Join(t.TempDir(), "lib")
	if err := os.Mkdir(lib, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(lib, name), content, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(lib, libraryName())
}

// Assert fails unless each constant C expression holds for the stand-in's types.
func Assert(t testing.TB, conditions []string) {
	t.Helper()
	needCompiler(t)
	header, err := sources.ReadFile("testdata/standin.h")
	if err != nil {
		t.Fatal(err)
	}
	for _, condition := range conditions {
		header = fmt.Appendf(header, "_Static_assert(%s, %[1]q);\n", condition)
	}
	cc := exec.Command("cc", "-fsyntax-only", "-x", "c", "-")
	cc.Stdin = strings.NewReader(string(header))
	if output, err := cc.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func needCompiler(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for SAP's library needs POSIX")
	}
	readback.Peer(t, "cc")
}

func libraryName() string {
	if runtime.GOOS == "darwin" {
		return "libsapnwrfc.dylib"
	}
	return "libsapnwrfc.so"
}

// compiled builds the files of the lib folder once for all tests of a process.
var compiled = sync.OnceValues(func() (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "rfcstandin")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, sources); err != nil {
		return nil, err
	}
	const own = "base.c connection.c data.c wire.c "
	steps := [][2]string{{libraryName(), own + "icuuc.c icudata.c"}}
	if runtime.GOOS == "linux" {
		steps = [][2]string{
			{"libicudata.so.0", "icudata.c -Wl,-soname,libicudata.so.0"},
			{"libicuuc.so.0", "icuuc.c libicudata.so.0 -Wl,-soname,libicuuc.so.0"},
			{libraryName(), own + "libicuuc.so.0 -Wl,-Bsymbolic"},
		}
	}
	files := map[string][]byte{}
	for _, step := range steps {
		name, inputs := step[0], step[1]
		cc := exec.Command("cc", strings.Fields("-Wall -shared -fPIC -pthread -o "+name+" "+inputs)...)
		cc.Dir = filepath.Join(dir, "testdata")
		if output, err := cc.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("compile %s: %w: %s", name, err, output)
		}
		if files[name], err = os.ReadFile(filepath.Join(cc.Dir, name)); err != nil {
			return nil, err
		}
	}
	return files, nil
})
