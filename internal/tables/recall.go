package tables

import (
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
)

// Nothing shows that QGIS connects through a pooler until it first saves, and that save may have been typed before an import which
// found no editor. So the shown cells of the last imports are then worked out from what the node remembers of them.

// recall is one such look back.
type recall struct {
	unsaved
	// since is the first hour whose imports are in question.
	since int64
	// watched lists the layers that have shown cells already.
	watched []*ledger.Layer
}

// RecallImports must come before the first seal of a transaction. It does nothing unless some editors have just turned out to be hidden.
func RecallImports(ts *Tables, exchanges *peers.Exchanges) {
	if ts.tx.Server() == nil || ts.Level == store.Read {
		return
	}
	p := unsaved{ts}.presence()
	if isNews := ts.Meta.SeeHidden(p.Hidden); !isNews {
		return
	}
	r := &recall{unsaved: unsaved{ts}, since: p.hour - p.limit}
	r.joinAudiences(p.hour)
	if !ts.IsCentral() {
		r.takeArrivals(exchanges)
	} else if ts.Meta.AllowEdits {
		r.takeRevisions()
	}
}

// joinAudiences counts the hidden editors among the first viewers of each layer that has any.
func (r *recall) joinAudiences(hour int64) {
	hidden := assumed(hiddenRole, hour)
	for ly, a := range r.audiences() {
		if a != nil {
			a.Viewers = slices.Insert(a.Viewers, 1, viewer{Role: hidden.Role, ID: hidden.ID, Opened: a.Viewers[0].Opened})
			state.Save(r.state, audienceKey(ly), a)
			r.watched = append(r.watched, ly)
		}
	}
}

func (r *recall) takeArrivals(exchanges *peers.Exchanges) {
	for _, arrival := range slices.Backward(exchanges.Arrivals()) {
		keep := r.start(arrival.At, 0)
		for ly, items := range exchanges.Arrived(arrival.Number).All() {
			for _, it := range items {
				keep(ly, it.ID, ledger.Versions{Before: ly.Widen(it.Value.Before), After: ly.Widen(it.Value.After)})
			}
		}
	}
}

func (r *recall) takeRevisions() {
	for revision := range r.Log.After(r.Meta.Pruned) {
		if revision.Author == r.Meta.Node.ID || hourOf(time.Unix(revision.Made, 0)) < r.since {
			continue
		}
		keep := r.start(revision.Made, revision.Seq)
		for entries := range r.Log.Entries(revision.Seq, revision.Seq) {
			for _, e := range entries {
				keep(e.Layer, e.ID, ledger.Versions{Before: e.Before, After: e.Result()})
			}
		}
	}
}

// start returns the function that takes the rows of one import, which was made at a time in Unix seconds.
func (r *recall) start(made int64, seq uint64) func(*ledger.Layer, string, ledger.Versions) {
	hour, audiences := hourOf(time.Unix(made, 0)), map[*ledger.Layer]*Audience{}
	return func(ly *ledger.Layer, id string, rows ledger.Versions) {
		if hour < r.since || ly.Retired {
			return
		}
		r.admit(ly, []store.Session{assumed(hiddenRole, hour)}, audiences)
		if !slices.Contains(r.watched, ly) {
			r.keepChange(ly, id, rows, seq, audiences)
		} else if rows.After != nil {
			// The import's edges may have been noted already, and must not count twice.
			r.keepRow(ly, id, rows.Before, rows.After, seq, audiences)
		}
	}
}
