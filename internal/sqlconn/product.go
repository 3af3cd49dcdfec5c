package sqlconn

import (
	"fmt"
	"strings"
)

// Product is a kind of server, by its name.
type Product string

// The products.
const (
	Postgres  Product = "PostgreSQL"
	HANA      Product = "SAP HANA"
	SQLServer Product = "SQL Server"
)

func productOf(scheme string) Product {
	return map[string]Product{"postgres": Postgres, "postgresql": Postgres, "hdb": HANA, "sqlserver": SQLServer}[scheme]
}

// IsURL tells whether a url's scheme is that of a database.
func IsURL(url string) bool {
	scheme, _, _ := strings.Cut(url, "://")
	return productOf(strings.ToLower(scheme)) != ""
}

func (p Product) usual() (scheme, port string) {
	switch p {
	case HANA:
		return "hdb", "443"
	case SQLServer:
		return "sqlserver", "1433"
	}
	return "postgres", "5432"
}

// Quote spells a name of some parts, so that none of it is syntax.
func (p Product) Quote(parts ...string) string {
	before, after := `"`, `"`
	if p == SQLServer {
		before, after = "[", "]"
	}
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = before + strings.ReplaceAll(part, after, after+after) + after
	}
	return strings.Join(quoted, ".")
}

// Placeholder stands for the nth parameter, from 1.
func (p Product) Placeholder(n int) string {
	switch p {
	case HANA:
		return "?"
	case SQLServer:
		return fmt.Sprint("@p", n)
	}
	return fmt.Sprint("$", n)
}

// withheld stands for a server's message that may quote a value.
func (p Product) withheld(code string) error {
	return fmt.Errorf("%s reports error %s, whose text may hold a row's value and is left out; the server's log or manual has it", p, code)
}
