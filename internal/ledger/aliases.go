package ledger

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Central may store a new row under another key than its unit sent: it replaces a stand-in, pads a text, or has a
// trigger that makes keys. The key that was sent is then an alias. Central translates it in the edits that the unit
// made before it heard of that, and the unit in its own log. Other columns that rows refer to are treated like keys.

// Aliases is the record of those replacements.
type Aliases struct {
	*Node
	layers *Layers
	log    *Log
}

// alias is one replacement of the values in some columns.
type alias struct {
	// first is the unit's revision that had the old values. last is, at central, the revision that replaced them, and
	// at the unit its last revision before it heard of that.
	first, last uint64
	cells       wire.Row
}

func encodeAliases(list []alias) string {
	if len(list) == 0 {
		return ""
	}
	var t state.Tuple
	for _, a := range list {
		t.Nums = append(t.Nums, a.first, a.last)
		t.Rows = append(t.Rows, a.cells)
	}
	return t.Encode()
}

// list returns the aliases under a key, oldest first. A stand-in may be used again once it has been replaced.
func (as *Aliases) list(key string) (list []alias) {
	t := as.state.Tuple(as.state.Get(key), 0, 0)
	for n, cells := range t.Rows {
		list = append(list, alias{first: t.Nums[2*n], last: t.Nums[2*n+1], cells: cells})
	}
	return list
}

// Spot names the values that a row has in some of its columns.
func Spot(ly *Layer, columns []int, row wire.Row) string {
	spot := []byte{byte(len(columns))}
	for _, i := range columns {
		spot = binary.BigEndian.AppendUint16(spot, uint16(i))
	}
	return string(spot) + ly.IdentityOf(columns, row, columns)
}

func aliasSuffix(node wire.NodeID, ly *Layer, spot string) string {
	return state.Num(node) + ly.Prefix + spot
}

func aliasKey(node wire.NodeID, ly *Layer, spot string) string {
	return state.KeyAlias + aliasSuffix(node, ly, spot)
}

// Targets lists a layer's key, and each other set of its columns that rows refer to.
func (ls *Layers) Targets(ly *Layer) [][]int {
	targets := [][]int{ly.Key}
	for _, child := range ls.synced {
		for _, r := range slices.Concat(child.References, child.Pointers) {
			isNew := !slices.ContainsFunc(targets, func(columns []int) bool { return slices.Equal(columns, r.To) })
			if r.Layer == ly.ID && isNew && slices.Max(r.To) < len(ly.Columns) {
				targets = append(targets, r.To)
			}
		}
	}
	return targets
}

// Replaced returns those of the targets in which a row was stored with other values than were sent.
func (ly *Layer) Replaced(targets [][]int, sent, stored wire.Row) (replaced [][]int) {
	differs := func(i int) bool {
		// A text column that refers to a uuid must have its very spelling.
		c := &ly.Columns[i]
		return !c.Same(sent[i], stored[i]) || c.Type == wire.TypeUUID && sent[i] != stored[i]
	}
	for _, columns := range targets {
		if isFilled(sent, columns) && isFilled(stored, columns) && slices.ContainsFunc(columns, differs) {
			replaced = append(replaced, columns)
		}
	}
	return replaced
}

func isFilled(row wire.Row, columns []int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return row[i].Kind <= wire.Null })
}

// Pick returns a row's cells in some columns.
func Pick(row wire.Row, columns []int) wire.Row {
	cells := make(wire.Row, len(columns))
	for n, i := range columns {
		cells[n] = row[i]
	}
	return cells
}

// Spread is the inverse of [Pick]. The other cells are unset.
func (ly *Layer) Spread(cells wire.Row, columns []int) wire.Row {
	row := make(wire.Row, len(ly.Columns))
	for n, i := range columns {
		row[i] = cells[n]
	}
	return row
}

// Add records that central's open revision has stored a new row with other values in some columns.
func (as *Aliases) Add(by Vantage, ly *Layer, columns []int, sent, stored wire.Row) {
	for spot, cells := range spots(ly, columns, sent, stored) {
		as.add(by.Author, ly, spot, alias{first: by.Revision, last: as.log.open.Seq, cells: cells})
	}
	as.add(by.Author, ly, backwards+Spot(ly, columns, stored), alias{first: by.Revision, last: as.log.open.Seq, cells: Pick(sent, columns)})
}

// These start the other names under which something is kept. No [Spot] starts with one.
const (
	// backwards goes before the spot of the new values, under which central also keeps the old ones.
	backwards = "\xff"
	// loose goes before a stand-in by itself, which is found in any cell. It has no cells while its row is a conflict.
	loose = "\xfe"
	// rival goes before the spot of a key that a unit gave a new row, and that another row had. It has cells once a
	// person has given the unit's row another key.
	rival = "\xfd"
)

// spots yields the names under which one replacement is kept, each with its new cells.
func spots(ly *Layer, columns []int, sent, stored wire.Row) iter.Seq2[string, wire.Row] {
	return func(yield func(string, wire.Row) bool) {
		if !yield(Spot(ly, columns, sent), Pick(stored, columns)) {
			return
		}
		for i, token := range ly.OwnStandIns(sent) {
			if slices.Equal(columns, ly.Key) && !yield(loose+token, wire.Row{stored[i]}) {
				return
			}
		}
	}
}

// mostAliases is how many are kept under one name. A tuple holds little more.
const mostAliases = 100

func (as *Aliases) add(node wire.NodeID, ly *Layer, spot string, a alias) {
	ly.Aliased = true
	suffix := aliasSuffix(node, ly, spot)
	list := append(as.list(state.KeyAlias+suffix), a)
	as.state.Put(state.KeyAlias+suffix, encodeAliases(list[max(0, len(list)-mostAliases):]))
	as.state.Put(state.KeyAnnounced+state.Num(a.last)+suffix, state.Present)
}

// Announce has the answer to an edit's author say that central's open revision took it with other values in some columns.
func (as *Aliases) Announce(by Vantage, ly *Layer, columns []int, sent, taken wire.Row) {
	t := state.Tuple{
		Nums: []uint64{by.Revision},
		Rows: []wire.Row{{{Kind: wire.Blob, Data: string(by.ID[:])}}, Pick(sent, columns), Pick(taken, columns)},
	}
	for _, i := range columns {
		t.Nums = append(t.Nums, uint64(i))
	}
	as.state.Put(state.KeyAnnounced+state.Num(as.log.open.Seq)+aliasSuffix(by.Author, ly, Spot(ly, columns, sent)), t.Encode())
}

// Announced yields, at central, what a unit is to hear of the revisions after seq.
func (as *Aliases) Announced(unit wire.NodeID, seq uint64) iter.Seq[*wire.Aliases] {
	const nodeAt, layerAt = 1 + state.NumSize, 1 + 2*state.NumSize
	return func(yield func(*wire.Aliases) bool) {
		for pairs := range as.state.Spans(state.SpanFrom(state.KeyAnnounced, seq)) {
			var s *wire.Aliases
			for _, p := range pairs {
				if p.Value == state.Present || p.Key[nodeAt:layerAt] != state.Num(unit) {
					continue
				}
				t := as.state.Tuple(p.Value, 1, 3)
				next := &wire.Aliases{Layer: state.LayerID(p.Key[layerAt:]), Revision: wire.Position{Seq: t.Nums[0]}}
				copy(next.Revision.ID[:], t.Rows[0][0].Data)
				for _, i := range t.Nums[1:] {
					next.Columns = append(next.Columns, int(i))
				}
				if s == nil || s.Layer != next.Layer || s.Revision != next.Revision || !slices.Equal(s.Columns, next.Columns) {
					if s != nil && !yield(s) {
						return
					}
					s = next
				}
				s.From = append(s.From, t.Rows[1])
				s.To = append(s.To, t.Rows[2])
			}
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

// Learn records, at a unit, that central has replaced values that a row had in the unit's revision seq. It reports
// whether that is news.
func (as *Aliases) Learn(ly *Layer, seq uint64, columns []int, from, to wire.Row) bool {
	spot := Spot(ly, columns, ly.Spread(from, columns))
	known := func(a alias) bool { return a.first <= seq && seq <= a.last && slices.Equal(a.cells, to) }
	if slices.ContainsFunc(as.list(aliasKey(as.Meta.Node.ID, ly, spot)), known) {
		return false
	}
	for spot, cells := range spots(ly, columns, ly.Spread(from, columns), ly.Spread(to, columns)) {
		as.add(as.Meta.Node.ID, ly, spot, alias{first: seq, last: as.Meta.Head.Seq, cells: cells})
	}
	return true
}

// prune forgets the aliases that concern no revision after last.
func (as *Aliases) prune(last uint64) {
	old := store.Span{From: state.KeyAnnounced, To: state.KeyAnnounced + state.Num(last+1)}
	as.state.Drain(old, func(announced string) {
		key := state.KeyAlias + announced[1+state.NumSize:]
		as.state.Put(key, encodeAliases(slices.DeleteFunc(as.list(key), func(a alias) bool { return a.last <= last })))
	})
}
