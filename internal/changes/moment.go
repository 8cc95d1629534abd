package changes

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/zone"
)

// Edge says which end of a day, or of a minute, a date stands for.
type Edge bool

// The edges.
const (
	Start Edge = false
	End   Edge = true
)

// Instant reads a date as a person has typed it, in the zone of the node's editors.
func Instant(l *ledger.Ledger, text string, edge Edge) (time.Time, error) {
	start, end, err := spelling.Period(text, l.Now.In(zone.Named(l.Meta.Zone)))
	if edge == End {
		return end, err
	}
	return start, err
}

// heldSince returns when a revision's rows were in the node's tables, in Unix seconds.
func heldSince(l *ledger.Ledger, r *ledger.Revision) int64 {
	if r.Author == l.Meta.Node.ID {
		return r.Credit(0, ledger.Saves{}).Last
	}
	return r.Made
}

// CheckKept refuses a time from before the node's history, and says how far back that goes.
func CheckKept(l *ledger.Ledger, t time.Time) error {
	if first := l.Log.Get(max(l.Meta.Pruned, 1)); first == nil || t.Unix() < heldSince(l, first) {
		return errNotKept(l)
	}
	return nil
}

func errNotKept(l *ledger.Ledger) error {
	first := l.Log.Get(max(l.Meta.Pruned, 1))
	if first == nil {
		return fmt.Errorf("%s has no history yet", l.Meta.Node.Name)
	}
	since := time.Unix(heldSince(l, first), 0).In(zone.Named(l.Meta.Zone)).Format("2006-01-02 15:04:05")
	return fmt.Errorf("the history here goes back only to %s, revision %d; choose that or later", since, first.Seq)
}

// Revision returns the one that a person has named by its number, or the last one by a date. The start of a history that
// is whole is revision 0.
func Revision(l *ledger.Ledger, text string, edge Edge) (uint64, error) {
	// Eight digits are a date.
	text = strings.TrimSpace(text)
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil && (len(text) != 8 || seq <= l.Meta.Head.Seq) {
		switch {
		case seq > l.Meta.Head.Seq:
			return 0, fmt.Errorf("there is no revision %d; the last here is %d", seq, l.Meta.Head.Seq)
		case seq < l.Meta.Pruned:
			return 0, errNotKept(l)
		}
		return seq, nil
	}
	t, err := Instant(l, text, edge)
	if err != nil {
		return 0, err
	}
	if edge == Start {
		t = t.Add(-time.Second)
	}
	if err := CheckKept(l, t); err != nil && (edge == End || l.Meta.Pruned > 0) {
		return 0, err
	}
	return lastBy(l, t), nil
}

// lastBy returns the revision that best parts those up to t from the later ones. A clock that was wrong for a while
// leaves some on the wrong side, and must not move the rest.
func lastBy(l *ledger.Ledger, t time.Time) uint64 {
	best, lead, most := l.Meta.Pruned, 0, 0
	for r := range l.Log.After(l.Meta.Pruned) {
		if heldSince(l, r) > t.Unix() {
			lead--
			continue
		}
		if lead++; lead >= most {
			best, most = r.Seq, lead
		}
	}
	return best
}
