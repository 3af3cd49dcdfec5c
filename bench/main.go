// Bench measures spile beside DuckDB on the simulator's sales orders, and
// checks that both end up with the same rows.
//
//	go run ./bench [-rows N] [-runs N] [-cases a,b] [-shapes a,b] [-dir PATH] [-spile PATH]
//
// It needs the duckdb command on PATH, and for some cases PostgreSQL's programs
// or Linux's taskset and prlimit. Both tools run as whole processes, in turn, with fsync on.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
)

type options struct {
	rows, runs    int
	dir, spile    string
	cases, shapes string
	generateOnly  bool
}

func main() {
	var o options
	flag.IntVar(&o.rows, "rows", 2_000_000, "sales orders to load")
	flag.IntVar(&o.runs, "runs", 3, "runs of each tool in each case")
	flag.StringVar(&o.dir, "dir", "", "folder that keeps the generated data for the next time (default: a temporary one)")
	flag.StringVar(&o.cases, "cases", "", "cases to run, or all (default: the headline ones)")
	flag.StringVar(&o.shapes, "shapes", "orders", "shapes of entity to run them on, or all")
	flag.StringVar(&o.spile, "spile", "", "spile binary to measure (default: build ./cmd/spile)")
	flag.BoolVar(&o.generateOnly, "generate", false, "only generate the data in -dir")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	shapes, err := selectShapes(o.shapes)
	switch {
	case err != nil:
		return err
	case o.rows < 1 || o.runs < 1:
		return errors.New("-rows and -runs must be at least 1")
	case o.generateOnly && o.dir == "":
		return errors.New("-generate needs -dir")
	}
	for _, s := range shapes {
		if err := runShape(ctx, o, s, out); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func runShape(ctx context.Context, o options, s shape, out io.Writer) error {
	cases, err := selectCases(o.cases, s)
	if err != nil {
		return err
	}
	work, err := makeWorkFolder(o.dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if o.dir == "" {
		o.dir = work
	}
	data, err := dataIn(o.dir, s, o.rows)
	if err != nil {
		return err
	}
	if o.generateOnly {
		return data.generate(cases)
	}
	b, err := setUp(ctx, o, data, cases, work)
	if err != nil {
		return err
	}
	if err := b.printHeader(ctx, out); err != nil {
		return err
	}
	for _, c := range cases {
		if c.measure == nil {
			c.measure = (*bench).measure
		}
		r, err := c.measure(b, ctx, c)
		if err != nil {
			return fmt.Errorf("case %s: %w", c.name, err)
		}
		fmt.Fprintln(out, r.row(c, data.rows))
	}
	return nil
}

// makeWorkFolder stays inside dir, where packages can be linked from the data.
func makeWorkFolder(dir string) (string, error) {
	if dir != "" {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return "", err
		}
	}
	work, err := os.MkdirTemp(dir, "spile-bench-")
	if err != nil {
		return "", err
	}
	return filepath.Abs(work)
}

func setUp(ctx context.Context, o options, data data, cases []benchCase, work string) (*bench, error) {
	if _, err := exec.LookPath("duckdb"); err != nil {
		return nil, err
	}
	if o.spile == "" {
		const name = "spile.exe" // Windows needs the ending, and the others do not mind
		built, installed := filepath.Join(work, "built"), filepath.Join(work, "installed")
		_, err := execute(ctx, "go", "build", "-o", filepath.Join(built, name), "github.com/spile-agent/spile/cmd/spile")
		// The linker's own file is cached in such large pages that most of it would count as resident.
		if err = cmp.Or(err, replaceTree(installed, built)); err != nil {
			return nil, err
		}
		o.spile = filepath.Join(installed, name)
	}
	if _, err := exec.LookPath(o.spile); err != nil {
		return nil, err
	}
	if len(data.missing(cases)) > 0 {
		// A child's peak RSS starts at its parent's, so this process stays small
		// and leaves generating to another.
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "generating %d rows in %s\n", data.rows, data.dir)
		if _, err := execute(ctx, self, "-generate", "-dir", o.dir, "-rows", strconv.Itoa(o.rows), "-cases", o.cases, "-shapes", data.shape.name); err != nil {
			return nil, err
		}
	}
	pages, duck := data.servePages(), duckDB{data}
	context.AfterFunc(ctx, pages.Close)
	return &bench{runs: o.runs, work: work, duck: duck, tools: [2]tool{spile{binary: o.spile, data: data, pages: pages.URL}, duck}}, nil
}
