package sapsim

import "time"

// ODataSwitches selects among the behaviours that a real Gateway may show. The
// zero value is the one most often described.
type ODataSwitches struct {
	// NoDeltaLink ends a tracked read with no link, so that its token is found
	// only in DeltaLinksOf.
	NoDeltaLink bool
	// DeltaLinkAsNext sends the delta link as the last page's __next.
	DeltaLinkAsNext bool
	// DeltaLinkAsNavigation spells it DeltaLinksOf<Set>('token')/ChangesAfter.
	DeltaLinkAsNavigation bool
	// NoPreferenceApplied leaves that header out; the preferences still apply.
	NoPreferenceApplied bool
	// IgnoresTracking answers a tracked load as a plain one, although the
	// metadata claims change tracking.
	IgnoresTracking bool
	// RelativeLinks makes next and delta links relative to the service's root.
	RelativeLinks bool
	// ForeignHostLinks puts sap-internal.invalid:8000 in every link, and leaves
	// out $format and sap-client.
	ForeignHostLinks bool
	// EmptyPages sends an empty page before each page of a paged read.
	EmptyPages bool
	// GatewayPaging makes ordinary Gateway services send 25 rows a page.
	GatewayPaging bool

	// EmptyDeltaAdvancesToken ends an empty delta with a new token instead of
	// the one that was sent.
	EmptyDeltaAdvancesToken bool
	// RepeatGivesSameRows answers a repeated token with the same rows and the
	// same next token. Otherwise newer changes are added, under a new token.
	RepeatGivesSameRows bool
	// ExpiredStatus answers an unknown delta or skip token; the default is 400.
	// What a real system sends is not known.
	ExpiredStatus int

	// InsertsAsC gives inserts the change mode C instead of U.
	InsertsAsC bool
	// ZeroCounters gives U and D rows the counter 0 instead of 1 and -1. Old
	// images keep their -1.
	ZeroCounters bool
	// OldImages sends an update's earlier values before it, as U with -1.
	OldImages bool
	// OldImagesLast sends them after it instead, with or without OldImages. No
	// real system is known to.
	OldImagesLast bool
	// KeyOnce sends only the last change to each key in a delta. Otherwise each
	// change is a row, and a key can come twice.
	KeyOnce bool
	// UnknownDeletes starts each delta that has rows with the delete of a key
	// that never existed.
	UnknownDeletes bool

	// SlowFirstReply delays the first page of each load and delta, after its
	// snapshot and its token were made.
	SlowFirstReply time.Duration
	// Gzip compresses replies for a client that accepts it.
	Gzip bool
	// EscapedSlashes spells each slash in JSON as \/.
	EscapedSlashes bool
	// NumbersSwapped sends Byte, Int16 and Int32 as strings, and Int64 and
	// Double as numbers.
	NumbersSwapped bool
	// LinksFirst puts __next or __delta before the results, and a __count even
	// if none was asked for.
	LinksFirst bool
	// Indented spreads a feed's JSON over lines, with the members of each row in
	// reverse order.
	Indented bool
	// StampsAsDecimal types packed long timestamps as Edm.Decimal 21,7.
	StampsAsDecimal bool

	// HTMLErrors sends errors as HTML pages.
	HTMLErrors bool
	// XMLErrors sends errors as XML.
	XMLErrors bool
	// NoCatalog refuses the catalogue with 403.
	NoCatalog bool
	// InactiveService refuses every service with 403 and /IWFND/MED/170, as one
	// that does not exist always is.
	InactiveService bool
}
