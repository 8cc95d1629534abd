package gpkg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// checksOf returns what an editor's rows must meet: the layer's checks, and one for each enum.
func checksOf(l *wire.Layer) []wire.Check {
	checks := slices.Clone(l.Checks)
	for i, c := range l.Columns {
		if c.Choices != nil {
			labels := store.Join(c.Choices, ", ", func(_ int, label string) string { return quote(label) })
			rule := fmt.Sprintf("%s is one of %.300s", c.Name, labels)
			checks = append(checks, wire.Check{Rule: rule, SQL: []string{"", " IN (" + labels + ")"}, Columns: []int{i}})
		}
	}
	return checks
}

// isStandInSQL is true if a value looks like a stand-in of any type, and else false.
func isStandInSQL(value string) string {
	return fmt.Sprintf("coalesce(%s GLOB %s OR %[1]s GLOB %[3]s OR %[1]s GLOB '-[0-9][0-9][0-9][0-9][0-9]*', 0)",
		value, quote(wire.StandInMark+"*"), quote(wire.StandInUUID+"*"))
}

// addChecks adds the triggers that refuse what central would. They are no constraints of the table, since a row
// that central holds must land even if it breaks one.
func (s *triggerSet) addChecks() {
	var onInsert, onUpdate strings.Builder
	for _, k := range checksOf(s.layer) {
		condition := k.SQL[0]
		var changed, unfilled []string
		for n, i := range k.Columns {
			name := columnSQL(s.layer, i)
			condition += s.shownSQL(i) + k.SQL[n+1]
			changed = append(changed, fmt.Sprintf("NEW.%s IS NOT OLD.%[1]s", name))
			if s.layer.Columns[i].Fill != "" || hasLateDefault(s.layer, i) {
				unfilled = append(unfilled, " OR NEW."+name+" IS NULL")
			}
			if s.layer.Refers(i) {
				unfilled = append(unfilled, " OR "+isStandInSQL("NEW."+name))
			}
		}
		message := quote("This feature breaks a rule of the layer " + s.layer.Name + ": " + k.Rule)
		refuse := "SELECT RAISE(ABORT, " + message + ") WHERE NOT (" + condition + strings.Join(unfilled, "") + ")"
		onInsert.WriteString(refuse + "; ")
		onUpdate.WriteString(refuse + " AND (" + strings.Join(changed, " OR ") + "); ")
	}
	for i, c := range s.layer.Columns {
		if c.NotNull && hasLateDefault(s.layer, i) {
			message := quote("This feature breaks a rule of the layer " + s.layer.Name + ": " + c.Name + " IS NOT NULL")
			fmt.Fprintf(&onUpdate, "SELECT RAISE(ABORT, %s) WHERE NEW.%s IS NULL AND OLD.%[2]s IS NOT NULL; ", message, ident(c.Name))
		}
	}
	if onInsert.Len() > 0 {
		s.add("rule_check_insert", "BEFORE INSERT", "WHEN "+byEditor, onInsert.String(), store.Intact)
	}
	if onUpdate.Len() > 0 {
		s.add("rule_check_update", "BEFORE UPDATE", "WHEN "+byEditor, onUpdate.String(), store.Intact)
	}
}
