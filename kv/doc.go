// Package kv is everything bbolt: the spill, the rows, the journal and the
// positions of one entity, in one file.
//
// # The state file, format 1
//
//	meta/format          the format version, as decimal text
//	meta/state           sealed JSON of [State]
//	meta/notes           sealed bytes that belong to the source
//	schemas/VERSION      sealed JSON of a record.Schema
//	spill/ID/0           the package's sealed header
//	spill/ID/1, 2, …     the package, as sealed MinLZ blocks or ZSTD frames
//	aside/ID/…           packages that a reload set aside, as in spill
//	rows/GENERATION/"k"+FIRST KEY/0        a block's base piece
//	rows/GENERATION/"k"+FIRST KEY/COUNTER  its overlay pieces
//	journal/COUNTER      a piece: one package's changes, the last at COUNTER
//	history/NUMBER       sealed JSON of a [Round]
//	staged journal/…     the same for the staged deletes
//
// Numbers in keys are 8 bytes, big-endian. Sealed means behind a CRC-32C. A
// piece sits alone in a nested bucket, since bbolt rewrites the neighbours of
// any value that it writes.
//
// A block holds the keys from its first up to the next block's; the first block
// also holds all below. Its base is a ZSTD row group that a Parquet file takes
// as it is. A change package adds one overlay piece to each block that it
// touches, and a fold makes new bases of a block's pieces.
//
// The staged deletes are a second generation, of the key's columns and a time.
//
// A first full read is written as blocks of a generation that is not served yet,
// for as long as its keys ascend. The rest goes as sorted runs to a scratch file,
// and all is merged into another generation at the end. A later read goes wholly
// into runs, which are merged against the served blocks; the differences become
// one more run, and are then applied as changes.
//
// # The scratch file
//
//	rows/RUN/"k"+FIRST KEY   a small piece, whose body is packed
//	lexicon/                 sealed JSON of the parquetw.Lexicon of all those bodies
//
// # A piece
//
// Rows in key order, each key once. Integers are little-endian.
//
//	 0  u32  CRC-32C of the head, from byte 4
//	 4  u32  CRC-32C of the body
//	 8  u32  size of the head
//	12  u32  schema version
//	16  u32  rows
//	20  u64  epoch, and u64 counter, of its last change
//	36  u16  size of the prefix that all keys share
//	38  u16  size of each key after the prefix, or FFFF when they differ
//	40  u8   the operation of all rows, or 0 when they differ
//	41  u8   1 when any row has rejects
//	42       the prefix
//	         u8 for each row: operation          (when they differ)
//	         u16 for each row: number of rejects (when any row has some)
//	         u32 for each row: where its key ends (when sizes differ)
//	         the keys after the prefix
//	         body: the schema's stored columns, as a parquetw row group or packed
package kv
