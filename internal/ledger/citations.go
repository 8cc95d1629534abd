package ledger

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A cell of an attachment column cites a file. The cell is bound once it is of kind File, and so names the content
// too; until then it is text. The ledger indexes these cells by the file's name, as Windows would compare it. A name
// is touched when its cells change, and settled once package files has brought the disk into line.

// Citations is the index of the cells that name attachments.
type Citations struct {
	*Node
	layers    *Layers
	base      *Base
	log       *Log
	conflicts *Conflicts

	changed bool
}

// Changed reports whether some name has been touched, so that files may have to be put in place.
func (cs *Citations) Changed() bool { return cs.changed }

// MarkChanged makes Changed true.
func (cs *Citations) MarkChanged() { cs.changed = true }

// Touch records that something about a name has changed, so that it is yet to be settled.
func (cs *Citations) Touch(name string) {
	cs.state.Put(state.KeyTouched+name, state.Present)
	cs.changed = true
}

// Touched yields, in order, the keys of the names after from that are yet to be settled.
func (cs *Citations) Touched(from string) iter.Seq[[]store.Pair] {
	return cs.state.Spans(state.SpanAfter(state.KeyTouched, from))
}

// Settle takes a name off those that were touched.
func (cs *Citations) Settle(name string) { cs.state.Put(state.KeyTouched+name, "") }

// MarkOwn says that a row was given a name here, though a restore or a conflict has taken that from it. key is the name's key, then
// the row's layer and identity.
func (cs *Citations) MarkOwn(key string) { cs.state.Put(state.KeyOwnName+key, state.Present) }

// The flags of an entry in the index.
const (
	// CitedHere marks a cell that was written at this node.
	CitedHere = 1 << iota
	// citedByConflict marks a cell of a version in a conflict record.
	citedByConflict
)

// columnSize is the length of a column's number in a key of the index.
const columnSize = 2

// citedCell is the stored value of an entry in the index.
type citedCell struct {
	cell  wire.Value
	flags uint64
	// seq is the revision that was open when the cell was written, or 0.
	seq uint64
}

func (c citedCell) encode() string {
	return state.Tuple{Nums: []uint64{c.flags, c.seq}, Rows: []wire.Row{{c.cell}}}.Encode()
}

func decodeCitedCell(s *state.State, value string) citedCell {
	t := s.Tuple(value, 2, 1)
	return citedCell{cell: t.Rows[0][0], flags: t.Nums[0], seq: t.Nums[1]}
}

// Plain returns a cell as a table holds it.
func Plain(v wire.Value) wire.Value {
	if v.Kind == wire.File {
		path, _ := v.File()
		return wire.TextValue(path)
	}
	return v
}

// FormerNames returns the cells of a row whose files central has renamed, with the names that they had before, or nil.
func FormerNames(row wire.Row) (patch wire.Row) {
	for i, v := range row {
		if v.Kind != wire.File {
			continue
		}
		path, sum := v.File()
		if former := filedir.Unalias(path, sum); former != path {
			patch = withChanges(patch, row, []int{i}, wire.Row{wire.FileValue(former, sum)})
		}
	}
	return patch
}

// Folders returns each column's folders of attachments, or nil if none has one.
func (ly *Layer) Folders() (dirs map[int][]string) {
	for i := range ly.Columns {
		if c := &ly.Columns[i]; c.Attachments != "" && !c.Dropped && !ly.Retired {
			if dirs == nil {
				dirs = map[int][]string{}
			}
			dirs[i] = c.Folders()
		}
	}
	return dirs
}

// AwaitsFile reports whether a row or a patch names a file that no node has had yet.
func (ly *Layer) AwaitsFile(row wire.Row) bool {
	for i, v := range row {
		if dirs := ly.Columns[i].Folders(); dirs != nil && v.Kind == wire.Text {
			if _, err := filedir.Parse(dirs, v.Data); err == nil {
				return true
			}
		}
	}
	return false
}

// nameOf returns the key of the name that a cell cites, or "".
func nameOf(dirs []string, cell wire.Value) string {
	text := Plain(cell)
	if text.Kind != wire.Text || strings.TrimSpace(text.Data) == "" {
		return ""
	}
	if p, err := filedir.Parse(dirs, text.Data); err == nil {
		return p.Key()
	}
	return filedir.Key("\x00" + text.Data)
}

// Cite keeps the index as a row, or one version in a conflict, goes from old to now.
func (cs *Citations) Cite(ly *Layer, id string, old, now wire.Row, flags uint64) {
	if !cs.Meta.Files {
		return
	}
	for i, dirs := range ly.Folders() {
		var before, after wire.Value
		if i < len(old) {
			before = old[i]
		}
		if i < len(now) {
			after = now[i]
		}
		if before == after {
			continue
		}
		place := ly.Prefix + string(binary.BigEndian.AppendUint16(nil, uint16(i))) + id
		if name := nameOf(dirs, before); name != "" {
			cs.state.Put(state.KeyCited+name+place, "")
			cs.Touch(name)
		}
		if name := nameOf(dirs, after); name != "" && (flags&citedByConflict == 0 || after.Kind == wire.File) {
			entry := citedCell{cell: after, flags: flags, seq: cs.log.open.Seq}
			if after.Kind == wire.Text && cs.state.Get(state.KeyOwnName+name+ly.Prefix+id) != "" {
				entry.flags |= CitedHere
			}
			cs.state.Put(state.KeyCited+name+place, entry.encode())
			cs.Touch(name)
		}
	}
}

// citeConflict indexes the versions of an open record. Either may be nil.
func (cs *Citations) citeConflict(old, now *Conflict) {
	record := cmp.Or(now, old)
	if record == nil || cs.layers.Get(record.Layer) == nil {
		return
	}
	var before, after Conflict
	if old != nil && old.Resolution == "" {
		before = *old
	}
	if now != nil && now.Resolution == "" {
		after = *now
	}
	if now != nil && now.Resolution == KeptBoth && cs.IsCentral() {
		cs.noteCopy(now)
	}
	if now != nil && now.Unit != nil && now.Author == cs.Meta.Node.ID {
		cs.noteAwaited(now)
	}
	// No row's identity starts with 0xff.
	cs.Cite(cs.layers.Get(record.Layer), "\xffu"+record.ID, before.Unit, after.Unit, citedByConflict)
	cs.Cite(cs.layers.Get(record.Layer), "\xffc"+record.ID, before.Central, after.Central, citedByConflict)
}

// noteAwaited has this node still supply the files that its rejected edit has named and lacks, while that may be kept.
func (cs *Citations) noteAwaited(c *Conflict) {
	ly, mark := cs.layers.Get(c.Layer), state.Present
	if c.Resolution == KeptCentral || c.Resolution == KeptBoth {
		mark = ""
	}
	for i, dirs := range ly.Folders() {
		if i >= len(c.Unit) || c.Unit[i].Kind != wire.Text || i < len(c.Base) && c.Base[i] == c.Unit[i] {
			continue
		}
		if name := nameOf(dirs, c.Unit[i]); name != "" {
			cs.state.Put(state.KeyOwnName+name+ly.Prefix+ly.Identity(c.Key()), mark)
		}
	}
}

// noteCopy records the original of the row that keeping both versions adds, if that lacks a file. No other node will supply it.
func (cs *Citations) noteCopy(c *Conflict) {
	ly := cs.layers.Get(c.Layer)
	if key, ok := c.CopyKey(ly); ok && ly.AwaitsFile(c.Unit) {
		cs.state.Put(state.KeyCopyOf+ly.Prefix+ly.Identity(key), ly.Identity(c.Key()))
	}
}

// OriginalOf returns, at central, the identity of the row of which a resolution has made a copy that lacked a file, or "".
func (cs *Citations) OriginalOf(ly *Layer, id string) string {
	return cs.state.Get(state.KeyCopyOf + ly.Prefix + id)
}

// ForgetOriginal ends that record, once the copy has its files.
func (cs *Citations) ForgetOriginal(ly *Layer, id string) {
	cs.state.Put(state.KeyCopyOf+ly.Prefix+id, "")
}

// Reindex indexes a layer afresh if its [Layer.Folders] are no longer those in before.
func (cs *Citations) Reindex(ly *Layer, before map[int][]string) {
	if maps.EqualFunc(before, ly.Folders(), slices.Equal) {
		return
	}
	cs.Meta.Files = true
	for key := range cs.state.Pairs(state.KeyCited) {
		cs.TrimCaches()
		if strings.HasPrefix(key[filedir.KeySize:], ly.Prefix) {
			cs.state.Put(state.KeyCited+key, "")
			cs.Touch(key[:filedir.KeySize])
		}
	}
	// These cells are not new in the open revision.
	defer func(seq uint64) { cs.log.open.Seq = seq }(cs.log.open.Seq)
	cs.log.open.Seq = 0
	for id, r := range cs.base.All(ly) {
		cs.TrimCaches()
		var flags uint64
		if r.By == cs.Meta.Node.ID && (r.Seq != 0 || cs.IsCentral()) {
			flags = CitedHere
		}
		cs.Cite(ly, id, nil, r.Row, flags)
	}
	for c := range cs.conflicts.Open(ly) {
		cs.citeConflict(nil, c)
	}
}

// Citation is how one or more cells cite a file.
type Citation struct {
	// Path is the file, if Text is a path that can be used.
	Path filedir.Path
	// Text is the cell as the table holds it. Fault says why that is no path that can be used, or is empty.
	Text, Fault string
	Layer       *Layer
	// Bound says that the cell names the content too, and Sum is then the hash of that.
	Bound bool
	Sum   wire.Sum
	// Own says that the cell was written at this node, and Fresh that it was written in the open revision.
	Own, Fresh bool
	// Conflict says that the cell is in a conflict record, and not in a row.
	Conflict bool
}

// Citer is one cell in the index.
type Citer struct {
	Citation
	// Name is the key of the file's name, and Id the identity of the row.
	Name, ID string
	Column   int
}

// Citers yields the cells that cite any of the names.
func (cs *Citations) Citers(names []string) iter.Seq[[]Citer] {
	return func(yield func([]Citer) bool) {
		for pairs := range cs.state.Scan(state.Prefixed(state.KeyCited, names)...) {
			batch := make([]Citer, len(pairs))
			for i, p := range pairs {
				batch[i] = cs.decodeCiter(p)
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// decodeCiter reads an entry of the index, whose key is the kind, a name, a layer, a column and a row.
func (cs *Citations) decodeCiter(p store.Pair) Citer {
	const (
		layerAt  = 1 + filedir.KeySize
		columnAt = layerAt + state.LayerIDSize
		idAt     = columnAt + columnSize
	)
	entry := decodeCitedCell(cs.state, p.Value)
	c := Citer{
		Name:   p.Key[1:layerAt],
		Column: int(binary.BigEndian.Uint16([]byte(p.Key[columnAt:idAt]))),
		ID:     p.Key[idAt:],
		Citation: Citation{
			Layer:    cs.layers.Get(state.LayerID(p.Key[layerAt:])),
			Text:     Plain(entry.cell).Data,
			Bound:    entry.cell.Kind == wire.File,
			Own:      entry.flags&CitedHere != 0,
			Fresh:    entry.seq == cs.log.open.Seq && cs.log.open.Seq != 0,
			Conflict: entry.flags&citedByConflict != 0,
		},
	}
	if c.Bound {
		_, c.Sum = entry.cell.File()
	}
	var err error
	c.Path, err = filedir.Parse(c.Layer.Columns[c.Column].Folders(), c.Text)
	if err != nil {
		c.Fault = err.Error()
	}
	return c
}

// PrefetchRows readies the base rows that a batch of cells are in.
func (cs *Citations) PrefetchRows(batch []Citer) {
	cs.TrimCaches()
	keys := make([]string, len(batch))
	for i, c := range batch {
		keys[i] = state.KeyBase + c.Layer.Prefix + c.ID
	}
	cs.state.Prefetch(keys)
}
