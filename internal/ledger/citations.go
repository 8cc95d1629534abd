package ledger

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// A cell of an attachment column cites a file. It is bound once it is of kind
// File, and so names the content too; until then it is text. The ledger indexes
// these cells by the file's name, as Windows would compare it.

// The flags of an entry in that index.
const (
	citedHere = 1 << iota
	citedByConflict
)

// Plain returns a cell as a table holds it.
func Plain(v wire.Value) wire.Value {
	if v.Kind == wire.File {
		path, _ := v.File()
		return wire.TextValue(path)
	}
	return v
}

// folders returns each column's folder of attachments, or nil if none has one.
func (ly *Layer) folders() (dirs map[int]string) {
	for i := range ly.Columns {
		if c := &ly.Columns[i]; c.Attachments != "" && !c.Dropped && !ly.Retired {
			if dirs == nil {
				dirs = map[int]string{}
			}
			dirs[i] = c.Attachments
		}
	}
	return dirs
}

// awaitsFile reports whether a row or a patch names a file that no node has had yet.
func (ly *Layer) awaitsFile(row wire.Row) bool {
	for i, v := range row {
		if dir := ly.Columns[i].Attachments; dir != "" && v.Kind == wire.Text {
			if _, err := filedir.Parse(dir, v.Data); err == nil {
				return true
			}
		}
	}
	return false
}

// nameOf returns the key of the name that a cell cites, or "".
func nameOf(dir string, cell wire.Value) string {
	text := Plain(cell)
	if text.Kind != wire.Text || strings.TrimSpace(text.Data) == "" {
		return ""
	}
	if p, err := filedir.Parse(dir, text.Data); err == nil {
		return p.Key()
	}
	return filedir.Key("\x00" + text.Data)
}

// cite keeps the index as a row, or one version in a conflict, goes from old to now.
func (l *Ledger) cite(ly *Layer, id string, old, now wire.Row, flags uint64) {
	if !l.Meta.Files {
		return
	}
	for i, dir := range ly.folders() {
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
		place := ly.key + string(binary.BigEndian.AppendUint16(nil, uint16(i))) + id
		if name := nameOf(dir, before); name != "" {
			l.state.put(keyCited+name+place, "")
			l.untend(name)
		}
		if name := nameOf(dir, after); name != "" && (flags&citedByConflict == 0 || after.Kind == wire.File) {
			own := after.Kind == wire.Text && l.state.get(keyOwnName+name+ly.key+id) != ""
			l.state.put(keyCited+name+place, Tuple{[]uint64{flags | citedHere*flag(own), l.open.Seq}, []wire.Row{{after}}}.encode())
			l.untend(name)
		}
	}
}

func (l *Ledger) untend(name string) {
	l.state.put(keyUntended+name, present)
	l.FilesChanged = true
}

// citeConflict indexes the versions of an open record. Either may be nil.
func (l *Ledger) citeConflict(old, now *Conflict) {
	record := cmp.Or(now, old)
	if record == nil || l.byID[record.Layer] == nil {
		return
	}
	var before, after Conflict
	if old != nil && old.Resolution == "" {
		before = *old
	}
	if now != nil && now.Resolution == "" {
		after = *now
	}
	// No row's identity starts with 0xff.
	l.cite(l.byID[record.Layer], "\xffu"+record.ID, before.Unit, after.Unit, citedByConflict)
	l.cite(l.byID[record.Layer], "\xffc"+record.ID, before.Central, after.Central, citedByConflict)
}

// recite indexes a layer afresh, if its folders are no longer those before.
func (l *Ledger) recite(ly *Layer, before map[int]string) {
	if maps.Equal(before, ly.folders()) {
		return
	}
	l.Meta.Files = true
	for key := range l.state.pairs(keyCited) {
		if l.Breathe(); strings.HasPrefix(key[filedir.KeySize:], ly.key) {
			l.state.put(keyCited+key, "")
			l.untend(key[:filedir.KeySize])
		}
	}
	// These cells are not new in the open revision.
	defer func(seq uint64) { l.open.Seq = seq }(l.open.Seq)
	l.open.Seq = 0
	for id, r := range l.Records(ly) {
		l.Breathe()
		l.cite(ly, id, nil, r.Row, citedHere*flag(r.By == l.Meta.Node.ID && (r.Seq != 0 || l.IsCentral())))
	}
	for c := range l.OpenConflicts(ly) {
		l.citeConflict(nil, c)
	}
}

// citation is how one or more cells cite a file.
type citation struct {
	path filedir.Path
	// fault says why text is no path that can be used.
	text, fault string
	layer       *Layer
	bound       bool
	sum         wire.Sum
	// own says that the cell was written here, and fresh that it was in the open revision.
	own, fresh bool
	conflict   bool
}

// editable reports whether this node may bind the cell, once its layer is not held.
func (l *Ledger) editable(c citation) bool {
	return !c.conflict && c.fault == "" && (l.IsCentral() || l.Meta.Admin || c.layer.Mode != policy.Publish)
}

// citer is one cell in the index.
type citer struct {
	citation
	name, id string
	column   int
}

// citers yields the cells that cite any of the names.
func (l *Ledger) citers(names []string) iter.Seq[[]citer] {
	return func(yield func([]citer) bool) {
		for pairs := range l.state.scan(prefixed(keyCited, names)...) {
			batch := make([]citer, len(pairs))
			for i, p := range pairs {
				name, place, t := p.Key[1:1+filedir.KeySize], p.Key[1+filedir.KeySize:], l.tuple(p.Value, 2, 1)
				c, cell := &batch[i], t.Rows[0][0]
				c.name, c.layer, c.column, c.id = name, l.byID[layerID(place)], int(binary.BigEndian.Uint16([]byte(place[4:6]))), place[6:]
				c.own, c.conflict, c.fresh = t.Nums[0]&citedHere != 0, t.Nums[0]&citedByConflict != 0, t.Nums[1] == l.open.Seq && l.open.Seq != 0
				if c.text, c.bound = Plain(cell).Data, cell.Kind == wire.File; c.bound {
					_, c.sum = cell.File()
				}
				var err error
				if c.path, err = filedir.Parse(c.layer.Columns[c.column].Attachments, c.text); err != nil {
					c.fault = err.Error()
				}
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// fileName is a name with the distinct ways in which it is cited.
type fileName struct {
	key       string
	citations []citation
	// rows holds the identity of one row for each.
	rows map[citation]string
}

// is reports whether any citation passes test.
func (n *fileName) is(test func(citation) bool) bool { return slices.ContainsFunc(n.citations, test) }

// untended yields, in batches, the names after from about which something has changed.
func (l *Ledger) untended(from string) iter.Seq[[]*fileName] {
	return func(yield func([]*fileName) bool) {
		for pairs := range l.state.spans(spanAfter(keyUntended, from)) {
			l.Breathe()
			names, keys, byKey := make([]*fileName, len(pairs)), make([]string, len(pairs)), map[string]*fileName{}
			for i, p := range pairs {
				names[i], keys[i] = &fileName{key: p.Key[1:], rows: map[citation]string{}}, p.Key[1:]
				byKey[keys[i]] = names[i]
			}
			seen, records := map[citation]bool{}, prefixed(keyMissing, keys)
			for batch := range l.citers(keys) {
				for _, c := range batch {
					if !seen[c.citation] {
						seen[c.citation], byKey[c.name].citations = true, append(byKey[c.name].citations, c.citation)
						byKey[c.name].rows[c.citation] = c.id
						records = append(records, diskKey(c.path))
					}
				}
			}
			if l.state.prefetch(records); !yield(names) {
				return
			}
		}
	}
}
