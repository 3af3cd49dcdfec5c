package source

import (
	"context"
	"strings"
	"time"
)

// Triggered is a connection whose entities may read change logs that triggers write.
type Triggered interface {
	// Triggers returns the scripts for each log that an entity needs, and changes
	// nothing. Pruning leaves the entries that are younger than keep.
	Triggers(ctx context.Context, s Settings, keep time.Duration) ([]LogScripts, error)
}

// LogScripts is what an administrator runs to look after one change log.
type LogScripts struct {
	Table  string `json:"table"`
	Log    string `json:"log"`
	Server string `json:"server"`
	Make   Script `json:"make"`
	Remove Script `json:"remove"`
	Prune  Script `json:"prune"`
	// Terminator ends a statement in a file for the server's own tool.
	Terminator string `json:"terminator"`
}

// Script is statements, with the lines of what must be known or done besides.
type Script struct {
	Notes      []string `json:"notes"`
	Statements []string `json:"statements"`
}

// Text spells the script as a file, with the notes as comments that no name can break out of.
func (s Script) Text(terminator string) string {
	var text strings.Builder
	for _, note := range s.Notes {
		text.WriteString("-- " + strings.NewReplacer("\n", " ", "\r", " ").Replace(note) + "\n")
	}
	for _, statement := range s.Statements {
		text.WriteString(statement + terminator + "\n")
	}
	return text.String()
}
