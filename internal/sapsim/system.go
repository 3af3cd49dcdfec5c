package sapsim

import (
	"fmt"
	"slices"
	"strings"
)

const authorityFields = 10

func systemInfoInterface() []Parameter {
	return Export.of(structure("RFCSI_EXPORT", "RFCSI",
		charParam("RFCPROTO", 3), charParam("RFCCHARTYP", 4), charParam("RFCINTTYP", 3), charParam("RFCFLOTYP", 3),
		charParam("RFCDEST", 32), charParam("RFCHOST", 8), charParam("RFCSYSID", 8), charParam("RFCDATABS", 8),
		charParam("RFCDBHOST", 32), charParam("RFCDBSYS", 10), charParam("RFCSAPRL", 4), charParam("RFCMACH", 5),
		charParam("RFCOPSYS", 10), charParam("RFCTZONE", 6), charParam("RFCDAYST", 1), charParam("RFCIPADDR", 15),
		charParam("RFCKERNRL", 4), charParam("RFCHOST2", 32), charParam("RFCSI_RESV", 12), charParam("RFCIPV6ADDR", 45)))
}

// SetSystemID changes the name that RFC_SYSTEM_INFO gives, which is SIM at first.
func (s *Server) SetSystemID(id string) { write(s, &s.systemID, id) }

func (c *session) systemInfo(Arguments) (Arguments, error) {
	out, id := Arguments{Scalars: values{}}, read(c.server, &c.server.systemID)
	for field, value := range (values{
		"RFCCHARTYP": "4103", "RFCHOST": "sapsim", "RFCHOST2": "sapsim", "RFCSYSID": id, "RFCDATABS": id,
		"RFCDBSYS": "HDB", "RFCSAPRL": "758", "RFCOPSYS": "Linux", "RFCIPADDR": c.server.Host(),
		"RFCTZONE": fmt.Sprintf("%6d", zoneOffset), "RFCDAYST": flag(isSummer(c.server.Now())),
	}) {
		out.Scalars["RFCSI_EXPORT-"+field] = value
	}
	return out, nil
}

// authorityCheck answers by exception, success included.
func (c *session) authorityCheck(in Arguments) (Arguments, error) {
	switch user := in.Scalars["USER"]; {
	case user != "" && user != User:
		return Arguments{}, Exception("USER_DONT_EXIST")
	case c.holds(in.Scalars):
		return Arguments{}, Exception("USER_IS_AUTHORIZED")
	}
	return Arguments{}, Exception("USER_NOT_AUTHORIZED")
}

// holds takes any field name, since those of the S_DH objects are not public.
func (c *session) holds(check values) bool {
	var asked []string
	for n := 1; n <= authorityFields; n++ {
		if check[fmt.Sprint("FIELD", n)] != "" {
			asked = append(asked, strings.ToUpper(check[fmt.Sprint("VALUE", n)]))
		}
	}
	if len(asked) == 0 && c.switches.AuthorityCheckNeedsFields {
		return false
	}
	if check["OBJECT"] == "S_DHAPEOP" {
		return c.switches.GrantsAllOperators
	}
	denied, held := values{
		"S_RFC": c.switches.DeniedFunction, "S_DHAPEOPR": c.switches.DeniedOperator, "S_DHAMBCDS": c.switches.DeniedEntity,
	}[check["OBJECT"]]
	return held && (denied == "" || !slices.Contains(asked, strings.ToUpper(denied)))
}
