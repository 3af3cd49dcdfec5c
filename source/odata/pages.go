package odata

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/source/odata/feed"
)

const (
	terminatePrefix = "TerminateDeltasFor"
	// maxEmptyPages ends links that never repeat and lead nowhere.
	maxEmptyPages = 1000
)

// address returns the URL of a path on the configured origin. Options stay as
// they are spelt, since SAP wants their $ and ! unescaped.
func (c *Connection) address(path string, options ...string) *url.URL {
	if c.Client != "" {
		options = append(options, "sap-client="+c.Client)
	}
	return &url.URL{Scheme: c.root.Scheme, Host: c.root.Host, Path: path, RawQuery: strings.Join(options, "&")}
}

func (c *Connection) jsonAddress(path string, options ...string) *url.URL {
	return c.address(path, append(options, "$format=json")...)
}

func terminates(u *url.URL) bool {
	return strings.Contains(strings.ToLower(u.Path), strings.ToLower(terminatePrefix))
}

// follow returns where the link to a next page leads. Behind a proxy it names
// SAP's inner host, so only its path and options are kept.
func (c *Connection) follow(from *url.URL, link string) (*url.URL, error) {
	to, err := from.Parse(link)
	if err != nil {
		return nil, fmt.Errorf("the link to the next page is no URL: %w", err)
	}
	if last := path.Base(to.Path); terminates(to) || !strings.EqualFold(last, path.Base(from.Path)) && last != "ChangesAfter" {
		return nil, fmt.Errorf("the link to the next page leads away from the rows, to %s", to.Path)
	}
	options := slices.DeleteFunc(strings.Split(strings.ReplaceAll(to.RawQuery, " ", "%20"), "&"), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		name, _ = url.QueryUnescape(name) // a name that cannot be read is dropped
		name = strings.ToLower(name)
		return name == "" || name == "$format" || name == "sap-client" && c.Client != ""
	})
	next := c.jsonAddress(to.Path, options...)
	next.RawPath = to.RawPath
	return next, nil
}

var (
	tokenInLink = lazy.Regexp(`(?i)!deltatoken='?([^'&]+)|\((?:DeltaToken=)?'([^']+)'\)/ChangesAfter`)
	pageInLink  = lazy.Regexp(`(?i)\$skip(token)?=`)
)

// tokenOf returns the delta token of a link that leads to no further page.
func tokenOf(link string) string {
	link, _ = url.PathUnescape(link)
	if match := tokenInLink().FindStringSubmatch(link); match != nil && !pageInLink().MatchString(link) {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

func tokenOption(token string) string { return "!deltatoken='" + url.QueryEscape(token) + "'" }

// query is a request for rows.
type query struct {
	url    *url.URL
	prefer string
	// key is for an [overlap].
	key []string
	// row is valid until it returns. pageEnd, if set, runs before the next request.
	row     func(row []byte) error
	pageEnd func() error
}

// pages reads a query's pages up to the last, and returns the delta token that it gives, if any.
func (s *session) pages(ctx context.Context, q query) (token string, err error) {
	header := http.Header{"Accept": {"application/json"}}
	if q.prefer != "" {
		header.Set("Prefer", q.prefer)
	}
	seen, guard := map[string]bool{}, overlap{key: q.key}
	for u, link, empty := q.url, q.url, 0; ; {
		if seen[u.String()] || empty > maxEmptyPages {
			return "", fmt.Errorf("the links of %s loop: after %d pages they lead to no new rows", q.url.Path, len(seen))
		}
		seen[u.String()] = true
		empty++
		var links feed.Links
		var rowErr error
		err := s.get(ctx, u, header, func(body *bufio.Reader) (err error) {
			if err := requireJSON(body); err != nil {
				return err
			}
			links, err = feed.EachRow(body, func(row []byte) error {
				if !guard.repeats(row) {
					empty, rowErr = 0, q.row(row)
				}
				return rowErr
			})
			return explainBody(err)
		})
		if u != link && hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusInternalServerError) {
			u, guard = link, overlap{} // the service takes only its own links
			continue
		}
		if err = cmp.Or(rowErr, err, guard.end()); err == nil && q.pageEnd != nil {
			err = q.pageEnd()
		}
		if err != nil {
			return "", err
		}
		// A next page under the token that was asked for is this one again.
		if token := tokenOf(links.Next); links.Next == "" || token != "" && (token != tokenOf(q.url.String()) || empty > 0) {
			return cmp.Or(tokenOf(links.Delta), token), nil
		}
		if link, err = s.follow(u, links.Next); err != nil {
			return "", err
		}
		u = guard.next(link)
	}
}

func explainBody(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the reply is cut off")
	}
	return fmt.Errorf("the reply cannot be read: %w", err)
}

// collect returns all rows of a small entity set.
func collect[T any](ctx context.Context, s *session, u *url.URL) (all []T, err error) {
	_, err = s.pages(ctx, query{url: u, row: func(row []byte) error {
		all = append(all, *new(T))
		return json.Unmarshal(row, &all[len(all)-1])
	}})
	return all, err
}
