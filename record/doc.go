// Package record holds what every other room says about rows: schemas, typed
// column batches, ordered keys, and the spelling of ABAP values.
//
// # Keys
//
// A key is its columns' encodings, joined. Bytes compare as the values do, and
// the encoding does not depend on a column's length, precision or scale, so a
// widened column keeps its keys. Keys are stored: this layout is part of the
// state format.
//
//	text, not the last column   bytes with 00 written as 00 FF, then 00 00
//	text, the last column       bytes
//	null text                   as the text FF 00
//	other null                  01
//	integer, date, time, float  02, 8 bytes big-endian with the sign bit flipped
//	boolean                     as the integer 0 or 1
//	timestamp                   as an integer of microseconds, then the seventh fraction digit
//	binary                      02, then as text
//	decimal below zero          02, then the bytes of its magnitude inverted
//	decimal zero                03
//	decimal above zero          04, 2 bytes of biased exponent, digits, 00
//	unconvertible               05, then the raw cell as text
//
// A row of an entity with no key has its place in the full read as its key, in
// 8 bytes, big-endian.
package record
