package sapsim

import "strings"

// Switches selects among the behaviours that a real system may show. The zero
// value is the one most often described.
type Switches struct {
	// UUIDInMessage leaves EV_GRAPH_UUID empty and names the graph in ET_MSG.
	UUIDInMessage bool
	// LateErrors reports a reader's setup error on the first poll, at the end
	// of a chain of texts, instead of on create.
	LateErrors bool
	// PreparePolls is the number of empty polls before a new subscription's
	// first package.
	PreparePolls int
	// LoadPausePolls is the number of empty polls after the first package of a
	// load that has more to come.
	LoadPausePolls int
	// RestartLoadOnResume starts an interrupted load again when its
	// subscription is resumed. Otherwise it goes on where it was.
	RestartLoadOnResume bool

	// IdleLastBatch answers each empty poll of a replication, also before and
	// within its load, with an Element package whose lastBatch is true.
	IdleLastBatch bool
	// LastBatchOnData ends an Initial Load with the flag on its last Table
	// package instead of on a separate Element package.
	LastBatchOnData bool
	// EndByPortClose ends an Initial Load with PORT_STATUS C and no lastBatch.
	EndByPortClose bool
	// SilentEmptyLoad never ends an Initial Load of an empty entity.
	SilentEmptyLoad bool
	// BareEnvelopes sends an envelope with neither Fields nor Body before each
	// data package.
	BareEnvelopes bool
	// NeverQuiet makes a fresh change after each empty poll of a loaded replication.
	NeverQuiet bool
	// NeverEmpty has a fresh change for each poll of a loaded replication.
	NeverEmpty bool

	// LoadRowsAsU gives load rows the operation U.
	LoadRowsAsU bool
	// LoadOpSpace spells the blank operation as one space.
	LoadOpSpace bool
	// InsertsAsI gives inserts the operation I instead of U.
	InsertsAsI bool

	// IgnoreWireformat sends Enhanced Format Conversions whatever was asked for.
	IgnoreWireformat bool
	// CompactValues spells dates and times without punctuation, and pads
	// numbers with blanks and puts their minus last.
	CompactValues bool
	// ISOPackedTimestamps spells packed timestamps as 2026-03-14T09:30:00.0000000.
	ISOPackedTimestamps bool
	// CRLF ends rows with CR LF.
	CRLF bool
	// NoFinalNewline leaves the last row of a package unterminated.
	NoFinalNewline bool
	// RawControlChars leaves control characters, line ends included, unescaped
	// in the envelope's Body, which is then no valid JSON.
	RawControlChars bool
	// SLTMetadata uses the keys COLUMNNAME, KEY, ABAPTYPE, ABAPLEN, OUTPUTLEN
	// and MD_DOMNAME in an envelope's metadata, and adds an .INCLUDE entry.
	SLTMetadata bool

	// WrappedDefinition nests a definition, a folder's rows and a preview in further JSON.
	WrappedDefinition bool
	// UpperCaseDefinition drops the CDS casing from a definition's column names.
	UpperCaseDefinition bool
	// ClientInDefinition adds a CLNT key column that packages do not carry.
	ClientInDefinition bool
	// IgnoresSearch lists a whole folder, whatever $search says.
	IgnoresSearch bool
	// BlankPublished leaves CDS_PUBLISHED empty, also for released entities.
	BlankPublished bool
	// PreviewAsArrays gives each row of a preview as an array in the
	// definition's order, instead of as an object.
	PreviewAsArrays bool
	// SplitListing sends the subscription list in three pieces, each after an
	// empty poll.
	SplitListing bool
	// SilentEmptyListing sends nothing in place of an empty subscription list.
	SilentEmptyListing bool

	// SessionLimit, if positive, refuses a graph while so many are running.
	SessionLimit int
	// DeniedOperator is a graph component that the user may not use.
	DeniedOperator string
	// GrantsAllOperators gives the user S_DHAPEOP, which overrides DeniedOperator.
	GrantsAllOperators bool
	// DeniedEntity is an entity that the user may not describe, preview or read.
	DeniedEntity string
	// AuthorityCheckNeedsFields makes AUTHORITY_CHECK deny any object that is
	// checked without a field.
	AuthorityCheckNeedsFields bool
	// NoViewList makes RFC_READ_TABLE raise NOT_AUTHORIZED.
	NoViewList bool
	// DeniedFunction is a function module that the user may not call. Calling
	// it ends the session with a runtime error.
	DeniedFunction string
	// NoEngine removes the DHAPE and DHAMB function modules.
	NoEngine bool

	// KeepAlivePings sends NI_PING before each record of a reply, and cuts the
	// connection unless NI_PONG comes back.
	KeepAlivePings bool
	// NumberedTables sends the engine's tables under a number instead of their
	// name, as S/4HANA can.
	NumberedTables bool
}

func (s Switches) denies(e *Entity) bool { return strings.EqualFold(s.DeniedEntity, e.name) }
