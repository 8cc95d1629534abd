package ledger

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Translator finds the cells of a row that hold aliases: in its own key, and in its references.
type Translator struct {
	layers *Layers
	// has reports whether a layer can have aliases, and find returns the cells that replace those at a [Spot], or nil.
	has  func(*Layer) bool
	find func(ly *Layer, spot string) wire.Row

	// added holds the aliases of a translator that is told them.
	added *Set[wire.Row]
	// withStandIns lists the layers whose stand-ins are replaced in any cell.
	withStandIns []*Layer

	plans map[*Layer]translation
}

// translation says where the aliases in a layer's rows can be.
type translation struct {
	targets [][]int
	links   []Link
}

// maxKeyDepth bounds how far an alias is followed through keys that are themselves references.
const maxKeyDepth = 8

// NewTranslator returns a translator that knows only what [Translator.Add] tells it.
func NewTranslator(layers *Layers) *Translator {
	aliases := NewSet(layers, RowCodec)
	find := func(ly *Layer, spot string) wire.Row {
		cells, _ := aliases.Get(ly, spot)
		return cells
	}
	return &Translator{layers: layers, has: aliases.Has, find: find, added: aliases, plans: map[*Layer]translation{}}
}

// Add tells of a new row that is stored with other values in some columns.
func (t *Translator) Add(ly *Layer, columns []int, sent, stored wire.Row) {
	for spot, cells := range spots(ly, columns, sent, stored) {
		t.added.Put(ly, spot, cells)
		if strings.HasPrefix(spot, loose) && !slices.Contains(t.withStandIns, ly) {
			t.withStandIns = append(t.withStandIns, ly)
		}
	}
}

// Empty reports whether nothing was added.
func (t *Translator) Empty() bool { return t.added.Empty() }

// Has reports whether anything was added for a layer.
func (t *Translator) Has(ly *Layer) bool { return t.has(ly) }

// translator returns one that uses the first of a node's aliases for which applies is true.
func (as *Aliases) translator(node wire.NodeID, applies func(alias) bool) *Translator {
	find := func(ly *Layer, spot string) wire.Row {
		list := as.list(aliasKey(node, ly, spot))
		if at := slices.IndexFunc(list, applies); at >= 0 {
			return list[at].cells
		}
		return nil
	}
	return &Translator{layers: as.layers, has: func(ly *Layer) bool { return ly.Aliased }, find: find, plans: map[*Layer]translation{}}
}

// Unseen returns, at central, the translator for edits of a node that had seen no revision after seen.
func (as *Aliases) Unseen(node wire.NodeID, seen uint64) *Translator {
	return as.translator(node, func(a alias) bool { return a.last > seen })
}

// AsKnown yields, at central, the ways in which a node that had seen no revision after seen may have spelt a row. It
// hears of its aliases in order, and may have translated a revision by some of them before it sent that.
func (as *Aliases) AsKnown(node wire.NodeID, seen uint64, ly *Layer, present wire.Row) iter.Seq[wire.Row] {
	return func(yield func(wire.Row) bool) {
		var oldest uint64
		t := as.translator(node, func(a alias) bool {
			if a.last > seen {
				oldest = min(oldest, a.last)
			}
			return a.last > seen
		}).under(backwards)
		for row := present; yield(row) && t.Concerns(ly); {
			oldest = math.MaxUint64
			patch := t.Patch(ly, present)
			if patch == nil {
				return
			}
			row, seen = present.Patched(patch), oldest
		}
	}
}

// inRevision returns the translator for one of a unit's own revisions.
func (as *Aliases) inRevision(seq uint64) *Translator {
	t := as.translator(as.Meta.Node.ID, func(a alias) bool { return a.first <= seq && seq <= a.last })
	t.withStandIns = slices.DeleteFunc(as.layers.WithStandIns(), func(ly *Layer) bool { return !ly.Aliased })
	return t
}

// Prefetch readies the aliases that a batch of a node's rows may hold.
func (as *Aliases) Prefetch(node wire.NodeID, ly *Layer, rows []wire.Row) {
	var keys []string
	asking := as.translator(node, nil)
	asking.find = func(ly *Layer, spot string) wire.Row {
		keys = append(keys, aliasKey(node, ly, spot))
		return nil
	}
	for _, row := range rows {
		asking.Patch(ly, row)
	}
	as.state.Prefetch(keys)
}

// InConflict returns a record's version of a row with the present keys of the rows that it refers to. Those may have
// gone in, and got their keys, after the record was made. Only a new row's own key may change.
func (as *Aliases) InConflict(c *Conflict, row wire.Row) wire.Row {
	ly := as.layers.Get(c.Layer)
	translators := []*Translator{as.Unseen(c.Author, c.Seen), as.Unseen(wire.CentralID, c.Opened)}
	if !as.IsCentral() {
		translators = []*Translator{as.translator(c.Author, func(a alias) bool { return c.Revision.Seq <= a.last })}
	}
	if c.Cause.Code == reason.NoParent {
		rekeyed := as.translator(c.Author, func(a alias) bool { return len(a.cells) > 0 })
		translators = slices.Insert(translators, 0, rekeyed.under(rival))
	}
	now := row
	for _, t := range translators {
		now = now.Patched(t.References(ly, now))
	}
	if as.IsCentral() {
		now = now.Patched(ly.PatchStandIns(now, func(_ int, token string) string {
			_, key := as.Fate(c.Author, c.Seen, token)
			return cmp.Or(key, token)
		}))
	}
	if c.Base != nil && row != nil {
		return now.Patched(ly.KeyOf(row))
	}
	return now
}

// under has the translator look for its aliases behind a prefix.
func (t *Translator) under(prefix string) *Translator {
	find := t.find
	t.find = func(ly *Layer, spot string) wire.Row { return find(ly, prefix+spot) }
	return t
}

// Concerns reports whether a layer's rows can hold an alias.
func (t *Translator) Concerns(ly *Layer) bool {
	return len(t.withStandIns) > 0 || t.reaches(ly, nil, maxKeyDepth)
}

// reaches is Concerns for some of a layer's columns, or with nil for all.
func (t *Translator) reaches(ly *Layer, columns []int, depth int) bool {
	return t.has(ly) || depth > 0 && slices.ContainsFunc(t.plan(ly).links, func(k Link) bool {
		return (columns == nil || slices.Contains(columns, k.Columns[0])) && t.reaches(k.Parent, k.To, depth-1)
	})
}

func (t *Translator) plan(ly *Layer) translation {
	plan, ok := t.plans[ly]
	if !ok {
		plan.links = slices.DeleteFunc(append(t.layers.Outbound(ly), t.layers.Pointers(ly)...), func(k Link) bool { return k.List })
	}
	if plan.targets == nil && t.has(ly) {
		plan.targets = t.layers.Targets(ly)
	}
	t.plans[ly] = plan
	return plan
}

// Patch returns the cells that must replace those of a row or a patch, or nil.
func (t *Translator) Patch(ly *Layer, row wire.Row) wire.Row {
	return t.standIns(ly, row).Overlaid(t.patch(ly, row, maxKeyDepth))
}

// References is Patch for only the cells that refer to other rows.
func (t *Translator) References(ly *Layer, row wire.Row) wire.Row {
	return t.standIns(ly, row).Overlaid(t.links(ly, row, maxKeyDepth))
}

// standIns replaces the stand-ins that were added, in any cell.
func (t *Translator) standIns(ly *Layer, row wire.Row) wire.Row {
	if len(t.withStandIns) == 0 {
		return nil
	}
	return ly.PatchStandIns(row, func(_ int, token string) string {
		for _, parent := range t.withStandIns {
			if cells := t.find(parent, loose+token); cells != nil {
				return wire.Token(cells[0])
			}
		}
		return token
	})
}

func (t *Translator) patch(ly *Layer, row wire.Row, depth int) wire.Row {
	if row == nil || depth < 0 {
		return nil
	}
	patch := t.links(ly, row, depth)
	for _, columns := range t.plan(ly).targets {
		if isFilled(row, columns) {
			patch = withChanges(patch, row, columns, t.find(ly, Spot(ly, columns, row)))
		}
	}
	return patch
}

func (t *Translator) links(ly *Layer, row wire.Row, depth int) (patch wire.Row) {
	for _, k := range t.plan(ly).links {
		if row == nil || !isFilled(row, k.Columns) {
			continue
		}
		if parent := t.patch(k.Parent, k.Parent.Spread(Pick(row, k.Columns), k.To), depth-1); parent != nil {
			patch = withChanges(patch, row, k.Columns, Pick(parent, k.To))
		}
	}
	return patch
}

// withChanges adds to a patch, which may be nil, those of some columns' cells that differ from a row's.
func withChanges(patch, row wire.Row, columns []int, cells wire.Row) wire.Row {
	for n, v := range cells {
		if i := columns[n]; v.Kind != wire.Unset && v != row[i] {
			if patch == nil {
				patch = make(wire.Row, len(row))
			}
			patch[i] = v
		}
	}
	return patch
}

// Translate rewrites, at a unit, the entries from revision first on by the aliases that it has learned. Each stays
// under its old identity, since a revision tells of its saves by the order of its entries.
func (l *Ledger) Translate(first uint64) {
	for entries := range l.Log.Entries(first, l.Meta.Head.Seq) {
		ly, seq := entries[0].Layer, entries[0].Seq
		t := l.Aliases.inRevision(seq)
		if !t.Concerns(ly) {
			continue
		}
		var rows []wire.Row
		for _, e := range entries {
			rows = append(rows, e.Before, e.After)
		}
		l.Aliases.Prefetch(l.Meta.Node.ID, ly, rows)
		for _, e := range entries {
			l.translateEntry(e, t.Patch(ly, e.Before), t.Patch(ly, e.After))
		}
	}
}

// translateEntry stores an entry with two patches applied.
func (l *Ledger) translateEntry(e Entry, before, after wire.Row) {
	if before == nil && after == nil {
		return
	}
	ly, was := e.Layer, e.ID
	keptUnder := cmp.Or(e.formerID, was)
	e.Before, e.After = e.Before.Patched(before), e.After.Patched(after)
	if e.After != nil {
		e.ID = ly.Identity(e.After)
	} else {
		e.ID = ly.Identity(e.Before)
	}
	if e.ID != was {
		// A revision cannot edit a row twice. Central makes a conflict of this edit instead.
		if _, taken := l.Log.Entry(e.Seq, ly, e.ID); taken {
			return
		}
		ly.Aliased = true
		e.formerID = keptUnder
		l.state.Put(renamedKey(e.Seq, ly, e.ID), keptUnder)
	}
	// A conflict that was only predicted is found again, with the new values, by the replay.
	if c := l.Conflicts.Get(ConflictID(l.Log.Get(e.Seq).ID, ly, was)); c != nil && c.Resolution == "" && e.Seq > l.Meta.Acked {
		l.Conflicts.Drop(c)
	}
	l.state.Put(entryKey(e.Seq, ly, keptUnder), e.encode(l.state))
}

// Move patches a row of a unit's base, whose table has had the same patch. It may change the row's identity.
func (l *Ledger) Move(ly *Layer, id string, patch wire.Row) {
	old := l.Base.Get(ly, id)
	moved := old
	moved.Row = old.Row.Patched(patch)
	if old.Stored != nil {
		moved.Stored = old.Stored.Patched(patch)
	}
	to := ly.Identity(moved.Row)
	if to != id {
		l.Base.Store(ly, id, old, Record{})
		old = l.Base.Get(ly, to)
		// Until the unit's insert is acknowledged, central has no row under either key.
		if l.state.Get(state.KeyUpstream+ly.Prefix+id) != "" {
			l.Upstream.set(ly, to, nil)
		}
	}
	l.Base.StoreOwn(ly, to, old, moved)
}
