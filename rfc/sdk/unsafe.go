package sdk

import "unsafe"

// freeze makes a string of b without copying it, which for a package would be
// megabytes. Nothing may write to b afterwards.
func freeze(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
