// Package conformance holds only tests: the one suite that every target runs.
// After seeded changes, kills and outages, what a reader gets equals the store.
package conformance
