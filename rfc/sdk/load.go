package sdk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

const (
	homeVariable = "SAPNWRFC_HOME"
	howToInstall = "get the SAP NW RFC SDK from SAP's software download centre, which takes an S-user (SAP Note 2573790), " +
		"and name its folder in `library` or " + homeVariable + "; or set `driver: builtin`, which needs nothing installed but does not encrypt"
)

// fileNames returns the name of SAP's library, and how the names of those that
// it depends on begin, in the order of loading.
func fileNames() (library string, dependencies []string) {
	unix := []string{"libicudata", "libicuuc", "libicui18n", "libsapucum"}
	switch runtime.GOOS {
	case "windows":
		return "sapnwrfc.dll", []string{"icudt", "icuuc", "icuin", "libsapucum"}
	case "darwin":
		return "libsapnwrfc.dylib", unix
	}
	return "libsapnwrfc.so", unix
}

// load opens SAP's library for the life of the process.
func load(place string) (*library, error) {
	if !canLoad {
		return nil, errors.New("this build of spile cannot load SAP's RFC library (it has the tag nosdk, or is for a system other than Linux, macOS and Windows); " +
			"use another build, or set `driver: builtin`, which needs nothing installed but does not encrypt")
	}
	// The system keeps the reason for a failure with the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setting := "`library`"
	if place == "" {
		setting, place = homeVariable, os.Getenv(homeVariable)
	}
	lib := &library{}
	var err error
	if place == "" {
		name, _ := fileNames()
		setting = "the system's library path, as neither `library` nor " + homeVariable + " is set"
		lib.module, err = openModule(name)
	} else {
		lib.module, err = openAt(place)
	}
	if err == nil {
		err = lib.bindAll()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load SAP's RFC library from %s: %w; %s", setting, err, howToInstall)
	}
	return lib, nil
}

func openAt(place string) (uintptr, error) {
	path, err := locate(place)
	if err != nil {
		return 0, err
	}
	// The loader does not look beside a library for what that needs, but it
	// does use what is open already. If one is missing, its error says so below.
	_, dependencies := fileNames()
	folder := filepath.Dir(path)
	siblings, _ := os.ReadDir(folder)
	for _, prefix := range dependencies {
		for _, file := range siblings {
			if strings.HasPrefix(file.Name(), prefix) {
				_, _ = openModule(filepath.Join(folder, file.Name()))
			}
		}
	}
	return openModule(path)
}

// locate returns the library's absolute path, given the file or a folder.
func locate(place string) (string, error) {
	place, err := filepath.Abs(place)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(place)
	if err != nil {
		return "", err
	}
	candidates := []string{place}
	if name, _ := fileNames(); info.IsDir() {
		candidates = []string{filepath.Join(place, "lib", name), filepath.Join(place, name)}
	}
	for _, path := range candidates {
		// What it depends on lies beside the file, not beside a link to it.
		if path, err := filepath.EvalSymlinks(path); !errors.Is(err, os.ErrNotExist) {
			return path, err
		}
	}
	return "", fmt.Errorf("there is no %s", strings.Join(candidates, " and no "))
}

// cryptoLoaded holds the cryptographic library of each module. It is global
// because SAP's library takes one, once, for all connections of the process.
var cryptoLoaded = struct {
	sync.Mutex
	paths map[uintptr]string
}{paths: map[uintptr]string{}}

func (l *library) useCrypto(path string) error {
	cryptoLoaded.Lock()
	defer cryptoLoaded.Unlock()
	path, err := filepath.Abs(path)
	switch earlier := cryptoLoaded.paths[l.module]; {
	case err != nil, earlier == path:
	case earlier != "":
		err = fmt.Errorf("another connection has loaded %s, and a process can have only one", earlier)
	default:
		err = l.loadCrypto(path)
	}
	if err != nil {
		return fmt.Errorf("parameter %s: %w", cryptoParam, err)
	}
	cryptoLoaded.paths[l.module] = path
	return nil
}

func (l *library) loadCrypto(path string) error {
	var loadCryptoLibrary func(path *uint16, e *errorInfo) returnCode
	if err := bind(l.module, "RfcLoadCryptoLibrary", &loadCryptoLibrary); err != nil {
		return err
	}
	c := &caller{library: l}
	return c.check(loadCryptoLibrary(cString(path), &c.info))
}
