// Package remote has what the folders on other hosts share: their URLs, their
// settings and their connections. It imports no driver; those are in its subpackages.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Type says how a setting's value is read.
type Type int

// The types of settings.
const (
	Text Type = iota
	// Path names a file on this host.
	Path
	// Switch is true or false.
	Switch
)

// Schemes returns the settings that each scheme has.
func Schemes() map[string]map[string]Type {
	return map[string]map[string]Type{
		"s3": {
			"endpoint": Text, "insecure": Switch, "region": Text, "use_path_style": Switch, "access_key_id": Text,
			"profile": Text, "role": Text, "role_external_id": Text, "anonymous": Switch, "fips": Switch, "dualstack": Switch,
			"ssetype": Text, "kmskeyid": Text, "request_checksum_calculation": Text, "response_checksum_validation": Text,
		},
		"azblob": {"endpoint": Text, "insecure": Switch, "storage_account": Text, "domain": Text},
		"abfss":  {"endpoint": Text, "insecure": Switch},
		"gs":     {"endpoint": Text, "insecure": Switch, "credentials_file": Path, "anonymous": Switch},
		"sftp":   {"key_file": Path, "known_hosts": Path, "host_key": Text},
	}
}

// Password fetches a secret. It is nil where the configuration names none.
type Password func(context.Context) (string, error)

// Place is a folder's URL and settings.
type Place struct {
	Scheme, User, Host string
	// Path is decoded, and has no slash at either end.
	Path string
	// Settings are those that were given. A [Switch] is "true" or "false".
	Settings map[string]string
	Password Password
}

// Parse reads a URL, whose query adds to the settings. No error repeats the URL, which may hold a secret.
func Parse(text string, settings map[string]string, password Password) (Place, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" {
		return Place{}, errors.New("its URL is not of the form scheme://bucket/path; write %25 for % and %23 for #")
	}
	p := Place{u.Scheme, u.User.Username(), u.Host, strings.Trim(u.Path, "/"), map[string]string{}, password}
	known := Schemes()[p.Scheme]
	_, hasPassword := u.User.Password()
	switch needsUser := p.Scheme == "sftp" || p.Scheme == "abfss"; {
	case known == nil:
		return p, fmt.Errorf("%s:// is not known; give a path, or a URL of s3://, azblob://, abfss://, gs:// or sftp://", p.Scheme)
	case hasPassword || p.User != "" && !needsUser:
		return p, errors.New("credentials do not belong in a URL; use password_env, password_file or password_command")
	case p.User == "" && needsUser:
		return p, errors.New("its URL lacks the part before @, as in sftp://user@host/path or abfss://container@account.dfs.core.windows.net/path")
	case p.Path != "" && (!fs.ValidPath(p.Path) || p.Path == "."):
		return p, errors.New("its URL's path has a part that is empty, . or ..; give the plain path")
	}
	// A plus stays a plus, as in a key's fingerprint.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil {
		return p, errors.New("its URL's query is not of the form ?name=value&name=value")
	}
	for name, value := range settings {
		query.Add(name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := p.set(known, strings.ToLower(name), query[name]); err != nil {
			return p, err
		}
	}
	if endpoint, given := p.Settings["endpoint"]; given {
		return p, CheckEndpoint(endpoint, p.Is("insecure"))
	}
	return p, nil
}

func (p Place) set(known map[string]Type, name string, values []string) error {
	kind, isKnown := known[name]
	if !isKnown {
		return fmt.Errorf("%s:// has no setting %q; it has %s", p.Scheme, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	} else if _, again := p.Settings[name]; again || len(values) > 1 {
		return fmt.Errorf("%s is given twice", name)
	}
	if p.Settings[name] = values[0]; kind == Switch {
		on, err := strconv.ParseBool(strings.ToLower(values[0]))
		if err != nil {
			return fmt.Errorf("%s must be true or false", name)
		}
		p.Settings[name] = strconv.FormatBool(on)
	}
	return nil
}

// Is tells whether a [Switch] is on.
func (p Place) Is(name string) bool { return p.Settings[name] == "true" }

// Locate returns a URL with the name as it is stored, which is how the clouds' own tools take it.
func (p Place) Locate(name string) string {
	host := p.Host
	if p.User != "" {
		host = p.User + "@" + host
	}
	return p.Scheme + "://" + path.Join(host, p.Path, name)
}

// Within returns a name's path from the root of its bucket or server.
func (p Place) Within(name string) (string, error) {
	if !fs.ValidPath(name) || name == "." {
		return "", fmt.Errorf("%q is no name within %s", name, p.Locate(""))
	}
	return path.Join(p.Path, name), nil
}

// Fail names the file in a driver's error, or returns nil. It keeps only the text
// of the cause, so that a missing file of credentials cannot pass for a missing file in the folder.
func (p Place) Fail(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return p.Report(name, context.Cause(ctx))
	}
	return p.Report(name, errors.New(err.Error()))
}

// Report names the file in an error that callers may test for, such as [fs.ErrNotExist].
func (p Place) Report(name string, err error) error {
	return fmt.Errorf("%s: %w", p.Locate(name), err)
}
