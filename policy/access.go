package policy

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/bundle"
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
	switch {
	case l.Mode == Publish && !unit.Admin:
		return fmt.Sprintf("layer %s is published, so only an admin unit may edit it", l.Name)
	case l.Mode != Backup:
	case before != nil && !Owns(l, unit.Name, before):
		return fmt.Sprintf("the row is not %s's, and in layer %s a unit edits only its own", unit.Name, l.Name)
	case after != nil && !Owns(l, unit.Name, after):
		return fmt.Sprintf("its %s must be %s, since in layer %s a unit edits only its own rows", l.Columns[l.Owner].Name, unit.Name, l.Name)
	}
	return ""
}
