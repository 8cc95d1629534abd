package tables

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Nothing shows that QGIS connects through a pooler until it first saves, and that save may have been typed before an import which
// found no editor. So the shown cells of the last imports are then worked out from what the node remembers of them.

// recall is one such look back. It takes the imports latest first, and gives them turns before all that the layer has had.
type recall struct {
	unsaved
	present presence
	// known has the audience of each layer as it was found, and back counts the imports so far.
	known map[*ledger.Layer]*Audience
	back  uint64
	// taken marks the rows whose shown cells it has written, and noted the changes of edges that were kept as they came.
	taken, noted *ledger.Marks
}

// RecallImports must come before the first seal of a transaction. It does nothing unless some editors have just turned out to be hidden.
func RecallImports(ts *Tables) {
	if ts.tx.Server() == nil || ts.Level == store.Read {
		return
	}
	r := &recall{unsaved: unsaved{ts}, present: unsaved{ts}.presence()}
	if isNews := ts.Meta.SeeHidden(r.present.Hidden); !isNews {
		return
	}
	r.known, r.taken, r.noted = map[*ledger.Layer]*Audience{}, ts.Layers.NewMarks(), ts.Layers.NewMarks()
	for _, ly := range ts.Layers.Synced() {
		if a := readAudience(ts.state, ly); a != nil {
			r.known[ly] = a
		}
		for id, change := range r.edgeChanges(ly) {
			r.noted.Add(ly, change.signature()+id)
		}
	}
	if !ts.IsCentral() {
		r.takeImports()
	} else if ts.Meta.AllowEdits {
		r.takeRevisions()
	}
	hidden := assumed(hiddenRole, r.present.hour)
	for ly, a := range r.known {
		a.Viewers = slices.Insert(a.Viewers, 0, viewer{Role: hidden.Role, ID: hidden.ID, Opened: r.turn(ly)})
		state.Save(r.state, audienceKey(ly), a)
	}
}

// audience gives a layer one if it has none.
func (r *recall) audience(ly *ledger.Layer) *Audience {
	r.known[ly] = cmp.Or(r.known[ly], &Audience{Turn: firstTurn})
	return r.known[ly]
}

func (r *recall) lastTurn(ly *ledger.Layer) uint64 { return r.audience(ly).Turn }

// firstWatched returns the turn of a layer's earliest import that was kept as it came.
func (r *recall) firstWatched(ly *ledger.Layer) uint64 {
	if a := r.audience(ly); len(a.Viewers) > 0 {
		return a.Viewers[0].Opened
	}
	return firstTurn
}

func (r *recall) turn(ly *ledger.Layer) uint64 { return r.firstWatched(ly) - r.back }

// goBack moves on to an import, given its time in Unix seconds. It reports false if no edit has stayed unsaved since then.
func (r *recall) goBack(made int64) bool {
	r.back++
	return hourOf(time.Unix(made, 0))+r.present.limit >= r.present.hour
}

func (r *recall) takeImports() {
	imports := importLog(r.unsaved)
	for number, made := range imports.latestFirst {
		if !r.goBack(made) {
			return
		}
		for row := range imports.rows(number) {
			r.take(row.layer, row.id, row.Before, row.After, 0)
		}
	}
}

func (r *recall) takeRevisions() {
	for seq := r.Meta.Head.Seq; seq > r.Meta.Pruned; seq-- {
		revision := r.Log.Get(seq)
		if revision == nil || revision.Author == r.Meta.Node.ID || !r.goBack(revision.Made) {
			continue
		}
		for entries := range r.Log.Entries(seq, seq) {
			for _, e := range entries {
				r.take(e.Layer, e.ID, e.Before, e.Result(), seq)
			}
		}
	}
}

// take is [unsaved.keepShown] for what an import did to one row. At central, seq is its revision.
func (r *recall) take(ly *ledger.Layer, id string, before, after wire.Row, seq uint64) {
	present := r.Base.Get(ly, id).InTable()
	if ly.Retired || (after == nil) != (present == nil) {
		return
	}
	if edges := newEdgeChange(ly, before, after, r.turn(ly)); !r.noted.Contains(ly, edges.signature()+id) {
		r.keepEdges(ly, id, edges)
	} else if before != nil && after != nil {
		// The shape was kept as it came, and an older one may have been kept too.
		before = ly.WithShape(before, ly.ShapeOf(after))
	}
	if after == nil {
		r.keepDeleted(ly, id, before, r.turn(ly))
		return
	}
	if ly.ShapeOf(after) != ly.ShapeOf(before) {
		r.keepReshaped(ly, id, r.turn(ly))
	}
	r.markParents(ly, present.Patched(after), r.lastTurn)
	r.takeCells(ly, id, ledger.Versions{Before: before, After: after}, present, seq)
}

func (r *recall) takeCells(ly *ledger.Layer, id string, rows ledger.Versions, present wire.Row, seq uint64) {
	sh := readShown(r.state, ly, id)
	// All who were shown the cells of an earlier turn have gone.
	if sh.turn < r.firstWatched(ly) && !r.taken.Contains(ly, id) {
		sh = noneShown(ly)
	}
	if rows.Before == nil {
		sh.added = max(seq, 1)
	} else {
		sh.noteEarlier(ly, rows, present, seq)
	}
	sh.turn = max(sh.turn, r.turn(ly))
	sh.write(r.state, ly, id)
	r.taken.Add(ly, id)
}
