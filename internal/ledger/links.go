package ledger

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The ledger indexes references itself. Users' tables often have no index on a
// foreign key, and a scan for each deleted parent would cost as much as the table.

// Link is one reference, with both of its ends.
type Link struct {
	wire.Reference
	Child, Parent *Layer
	key           string
	// numbers is set for a pointer, whose cells hold the parent's number and not its birth id.
	numbers *Ledger
}

// Outbound lists the references of ly to layers that this node has.
func (l *Ledger) Outbound(ly *Layer) []Link { return l.links(ly, ly.References, 0) }

// Pointers lists the pointers of ly to layers that this node has.
func (l *Ledger) Pointers(ly *Layer) []Link {
	// Their places follow any that a reference can have.
	links := l.links(ly, ly.Pointers, 1<<15)
	for i := range links {
		links[i].numbers = l
	}
	return links
}

// enforced lists the references of ly, and those of its pointers that the database declares.
func (l *Ledger) enforced(ly *Layer) []Link {
	if ly.Pointers == nil {
		return l.Outbound(ly)
	}
	return append(l.Outbound(ly), slices.DeleteFunc(l.Pointers(ly), func(k Link) bool { return !k.Declared })...)
}

func (l *Ledger) links(ly *Layer, references []wire.Reference, firstPlace int) []Link {
	var links []Link
	for i, r := range references {
		if parent := l.byID[r.Layer]; parent != nil && !parent.Retired && !ly.Retired &&
			slices.Max(r.To) < len(parent.Columns) && slices.Min(r.To) >= 0 && !ly.Columns[r.Columns[0]].Dropped {
			links = append(links, Link{Reference: r, Child: ly, Parent: parent, key: ly.key + be32(uint32(firstPlace + i))[2:]})
		}
	}
	return links
}

// ToKey reports whether the link refers to its parent's key, so that a target is a row's id.
func (k Link) ToKey() bool { return slices.Equal(k.To, k.Parent.Key) }

// Refers returns the target that a child row refers to, or "" for none.
func (k Link) Refers(child wire.Row) string { return k.target(child, k.Columns) }

// Offers returns the target by which a parent row is referred to, or "" for none.
func (k Link) Offers(parent wire.Row) string {
	if k.numbers != nil {
		parent = k.numbers.Local(k.Parent, parent)[0]
	}
	return k.target(parent, k.To)
}

func (k Link) target(row wire.Row, at []int) string {
	if row == nil || slices.ContainsFunc(at, func(i int) bool { return row[i].Kind <= wire.Null }) {
		return ""
	}
	return k.Parent.IdentityOf(k.To, row, at)
}

// linkEntries yields the keys under which a row is indexed, but for its id.
func (l *Ledger) linkEntries(ly *Layer, row wire.Row) (keys []string) {
	for _, k := range l.enforced(ly) {
		if target := k.Refers(row); target != "" {
			keys = append(keys, keyLink+k.key+target)
		}
	}
	for _, k := range ly.Inbound {
		if k.ToKey() {
			continue
		}
		if target := k.Offers(row); target != "" {
			keys = append(keys, keyTarget+k.key+target)
		}
	}
	return keys
}

func (l *Ledger) link(ly *Layer, id string, old, now wire.Row) {
	before, after := l.linkEntries(ly, old), l.linkEntries(ly, now)
	for _, key := range before {
		// A target stays on record, to tell a reference to a row that is gone from one that never led anywhere.
		if !slices.Contains(after, key) && !strings.HasPrefix(key, keyTarget) {
			l.state.put(key+id, "")
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			l.state.put(key+id, present)
		}
	}
}

// relink indexes a layer's references afresh.
func (l *Ledger) relink(child *Layer) {
	l.state.clear(keyLink + child.key)
	l.state.clear(keyTarget + child.key)
	ends := []*Layer{child}
	for _, k := range l.Outbound(child) {
		if !k.ToKey() && !slices.Contains(ends, k.Parent) {
			ends = append(ends, k.Parent)
		}
	}
	for _, ly := range ends {
		for id, r := range l.Records(ly) {
			l.link(ly, id, nil, r.Row)
		}
	}
}

// Match is a row that refers to, or offers, a target.
type Match struct {
	Target, ID string
	Row        wire.Row
}

// matches yields the base rows indexed under stem for any of the targets.
func (l *Ledger) matches(stem string, targets []string) iter.Seq[[]Match] {
	targets = slices.Sorted(slices.Values(targets))
	return func(yield func([]Match) bool) {
		for pairs := range l.state.scan(prefixed(stem, targets)...) {
			found := make([]Match, len(pairs))
			for i, p := range pairs {
				found[i] = splitMatch(p.Key[len(stem):], targets)
			}
			if !yield(found) {
				return
			}
		}
	}
}

// splitMatch parts a key into the one of the sorted targets that it starts with, and the rest.
func splitMatch(key string, targets []string) Match {
	target := targets[sort.Search(len(targets), func(i int) bool { return targets[i] > key })-1]
	return Match{Target: target, ID: strings.TrimPrefix(key, target)}
}

func matchIDs(found []Match) []string {
	ids := make([]string, len(found))
	for i, m := range found {
		ids[i] = m.ID
	}
	return ids
}

// Orphans counts the rows whose reference leads nowhere.
func (l *Ledger) Orphans(k Link) (n int) {
	base := l.NewDraft()
	children := store.Batcher{To: func(rows []wire.Row) error {
		l.Breathe()
		targets := make([]string, len(rows))
		for i, row := range rows {
			targets[i] = k.Refers(row)
		}
		parents := base.Parents(k, targets)
		for _, target := range targets {
			n += int(flag(parents[target] == ""))
		}
		return nil
	}}
	for _, r := range l.Records(k.Child) {
		if k.Refers(r.Row) != "" {
			l.Fail(children.Add(r.Row))
		}
	}
	l.Fail(children.Flush())
	return n
}
