package changes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Edge says which end of a day, or of a minute, a date stands for.
type Edge bool

// The edges.
const (
	Start Edge = false
	End   Edge = true
)

// Moment is a point in a node's history: after a revision, and perhaps after the first saves of the next.
type Moment struct {
	Seq uint64
	// next, unless nil, is the node's own next revision, whose saves up to the second until count.
	next  *ledger.Revision
	until int64
}

// After returns the moment after a revision.
func After(seq uint64) Moment { return Moment{Seq: seq} }

// Reach returns the last revision of which the moment has anything.
func (m Moment) Reach() uint64 {
	if m.next != nil {
		return m.next.Seq
	}
	return m.Seq
}

// Since returns when, in Unix seconds, the tables had come to be as they were at the moment.
func (m Moment) Since(l *ledger.Ledger) int64 {
	if m.next != nil {
		return m.until
	}
	if r := l.Log.Get(m.Seq); r != nil {
		return heldSince(l, r)
	}
	return 0
}

// has reports whether an edit was made by then. One that was saved both before and after is not, since only its end is known.
func (m Moment) has(e ledger.Entry) bool {
	return e.Seq <= m.Seq || e.Seq == m.Reach() && m.next.Credit(e.Layer.ID, e.Saves).Last <= m.until
}

// rows returns a batch of central's rows as they were then, given their records.
func (m Moment) rows(l *ledger.Ledger, ly *ledger.Layer, ids []string, records []ledger.Record) []wire.Row {
	rows := l.Log.RowsAfter(m.Seq, ly, ids, records)
	if m.next == nil {
		return rows
	}
	for i, later := range l.Log.RowsAfter(m.next.Seq, ly, ids, records) {
		if slices.Equal(later, rows[i]) {
			continue
		}
		if e, found := l.Log.Entry(m.next.Seq, ly, ids[i]); found && m.has(e) {
			rows[i] = later
		}
	}
	return rows
}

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

// IsRevision reports whether a text can only mean a revision. Eight digits may be a date.
func IsRevision(text string) bool {
	text = strings.TrimSpace(text)
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil && len(text) != len("20060102")
}

// Find returns the moment that a person has named by a revision's number, or by a date. The start of a history that is
// whole is revision 0.
func Find(l *ledger.Ledger, text string, edge Edge) (Moment, error) {
	text = strings.TrimSpace(text)
	if seq, err := strconv.ParseUint(text, 10, 64); IsRevision(text) || err == nil && seq <= l.Meta.Head.Seq {
		switch {
		case seq > l.Meta.Head.Seq:
			return Moment{}, fmt.Errorf("there is no revision %d; the last here is %d", seq, l.Meta.Head.Seq)
		case seq < l.Meta.Pruned:
			return Moment{}, errNotKept(l)
		}
		return After(seq), nil
	}
	t, err := Instant(l, text, edge)
	if err == nil && (edge == End || l.Meta.Pruned > 0) {
		err = CheckKept(l, t)
	}
	if err != nil {
		return Moment{}, err
	}
	if start, _ := Instant(l, text, Start); start.After(l.Now) && start.After(time.Unix(After(l.Meta.Head.Seq).Since(l), 0)) {
		return Moment{}, fmt.Errorf("%s is in the future; choose an earlier date, or leave it out", text)
	}
	if edge == Start {
		t = t.Add(-time.Second)
	}
	m := Moment{Seq: lastBy(l, t), until: t.Unix()}
	// A node's own revision holds all that was saved since the run before, which may be days.
	if next := l.Log.Get(m.Seq + 1); next != nil && next.Author == l.Meta.Node.ID && next.Credit(0, ledger.Saves{}).First <= m.until {
		m.next = next
	}
	return m, nil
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
