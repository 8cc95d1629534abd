package policy

import (
	"strings"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// The modes of a layer.
const (
	// Sync lets every unit edit.
	Sync = "sync"
	// Publish lets only admin units edit.
	Publish = "publish"
	// Backup gives each unit the rows that name it as their owner, and no others.
	Backup = "backup"
)

// Owns reports whether a row of a backup layer names the unit as its owner.
func Owns(l *bundle.Layer, unit string, row bundle.Row) bool {
	return row[l.Owner].Kind == bundle.Text && strings.EqualFold(row[l.Owner].Data, unit)
}

// Forbids says why a unit may not turn before into after, either of which may be
// nil. It returns "" if the unit may.
func Forbids(l *bundle.Layer, unit bundle.Unit, before, after bundle.Row) string {
	return reason.Words(Objection(l, unit, before, after))
}

// Objection is [Forbids] as a code. It is zero if the unit may make the edit.
func Objection(l *bundle.Layer, unit bundle.Unit, before, after bundle.Row) bundle.Cause {
	switch {
	case l.Mode == Publish && !unit.Admin:
		return reason.New(reason.Published, l.Name)
	case l.View:
		return reason.New(reason.Refused, "at central it is a view")
	case l.Mode != Backup:
		// Only the rows of a backup layer have owners.
	case before != nil && !Owns(l, unit.Name, before):
		return reason.New(reason.NotOwn, unit.Name, l.Name)
	case after != nil && !Owns(l, unit.Name, after):
		return reason.New(reason.WrongOwner, l.Columns[l.Owner].Name, unit.Name, l.Name)
	}
	return bundle.Cause{}
}
