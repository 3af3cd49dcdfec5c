// Package parquetw is everything Parquet: column chunks, row groups and files.
// One encoder serves the store and every output, so a stored row group goes
// into a file as it is.
//
// Every column is optional. A chunk has version 1 pages, in the two encodings
// that every engine reads:
//
//	[dictionary page: header, compressed PLAIN values]
//	data page:        header, compressed (4-byte length, RLE definition levels,
//	                  RLE_DICTIONARY indices or PLAIN values)
//
// Outside a file a row group is laid out as below, with numbers as uvarints
// and each byte string behind its length. This is part of the state format.
//
//	codec name
//	for each column: nulls, uncompressed size, dictionary page size,
//	                 1 if there are bounds and else 0, minimum, maximum, chunk
//
// Rows that are only being sorted are packed instead; see [Encoder.Pack].
package parquetw
