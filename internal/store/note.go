package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Note says that a row may have changed.
type Note struct {
	Key wire.Row
	// Stamps tell what was done to the key, and when. They are sorted and distinct.
	Stamps []Stamp
	// Editors has the role of each [Session] that touched the key. A script, which writes at once, is none.
	// A database with no logins cannot tell the two apart, and always gives the empty role.
	Editors []string
}

// Stamp is one thing that an editor did to a key, with its time. Copies of the database
// that were made after the edit have the same stamp, and no other copy has it.
type Stamp int64

// What a stamp can record, in its two low bits.
const (
	Touched = iota
	// Deleted says that a row with the key was deleted.
	Deleted
	// Rekeyed says that an update gave a row the key.
	Rekeyed
	// Inserted says that a row was made with the key. It tells which save made the row, whatever the clock said.
	Inserted
)

// Op returns what was done.
func (s Stamp) Op() int { return int(s & 3) }

// Time returns when, in milliseconds from 1970 by the editor's clock. A note that
// was made under version 1 has no time, and a negative number in its place.
func (s Stamp) Time() int64 { return int64(s >> 2) }

// ParseStamps reads stamps that a database has joined with commas.
func ParseStamps(list string) ([]Stamp, error) {
	var stamps []Stamp
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("a note of an edit is damaged: %w", err)
		}
		stamps = append(stamps, Stamp(n))
	}
	slices.Sort(stamps)
	return slices.Compact(stamps), nil
}
