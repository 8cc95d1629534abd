package node

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Revision is one step in a node's history. Central's has every unit's edits; a
// unit's, its own.
type Revision struct {
	Number uint64 `json:"revision"`
	Unit   string `json:"unit"`
	// Made is when the author sealed it, by its clock; Merged, when it reached this node.
	Made   time.Time `json:"made"`
	Merged time.Time `json:"merged"`
	// Note says what it did to the set-up, and Declined why central would not.
	Note     string        `json:"note,omitempty"`
	Declined string        `json:"declined,omitempty"`
	Layers   []LayerChange `json:"layers"`
	// Conflicts counts the records that it made or settled.
	Conflicts int64 `json:"conflicts"`
	// Feature is set in the history of one feature.
	Feature *FeatureChange `json:"feature,omitempty"`
}

// LayerChange counts what a revision did to a layer.
type LayerChange struct {
	Name     string `json:"name"`
	Inserted int64  `json:"inserted"`
	Updated  int64  `json:"updated"`
	Deleted  int64  `json:"deleted"`
	// Renumbered counts the new rows that got another key than they were made
	// with; Renumberings lists the first hundred.
	Renumbered   int64         `json:"renumbered"`
	Renumberings []Renumbering `json:"renumberings,omitempty"`
}

// Renumbering is the key that a row was made with, and the one that it has.
type Renumbering struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

const maxRenumberings = 100

// FeatureChange is what a revision did to one feature.
type FeatureChange struct {
	// Before is nil for an insert, and After for a delete. In an update they hold the changed columns.
	Before Row `json:"before"`
	After  Row `json:"after"`
}

// LogFilter narrows a history. The zero value takes all that is kept.
type LogFilter struct {
	// Key picks one feature of Layer, with commas between several columns.
	Layer, Key, Unit string
	// Limit is the most revisions to return, unless it is 0.
	Limit int
}

// Log returns the node's history, newest first.
func (n *Node) Log(ctx context.Context, filter LogFilter) ([]Revision, error) {
	return read(ctx, n, func(db *replica.DB) (log []Revision, err error) {
		h := history{db: db, filter: filter, layers: db.Layers.All(), log: []Revision{}}
		if filter.Unit != "" {
			h.author, err = findAuthor(db, filter.Unit)
			if err != nil {
				return nil, err
			}
		}
		if filter.Layer != "" {
			ly, err := db.Layers.Find(filter.Layer)
			if err != nil {
				return nil, err
			}
			h.layers = []*ledger.Layer{ly}
			if filter.Key != "" {
				err = h.ofFeature(ly)
				return h.log, err
			}
		}
		h.ofLayers()
		return h.log, nil
	})
}

func findAuthor(db *replica.DB, name string) (wire.NodeID, error) {
	if strings.EqualFold(name, db.Meta.Node.Name) {
		return db.Meta.Node.ID, nil
	}
	if !db.IsCentral() {
		return 0, fmt.Errorf("a unit's history holds only its own edits; ask central for those of %s", name)
	}
	p, err := db.Peers.Find(name)
	if err != nil {
		return 0, err
	}
	return p.ID, nil
}

// history collects the revisions for one call of [Node.Log].
type history struct {
	db     *replica.DB
	filter LogFilter
	author wire.NodeID
	layers []*ledger.Layer
	log    []Revision
}

func (h *history) full() bool { return h.filter.Limit > 0 && len(h.log) >= h.filter.Limit }

// describe returns a revision without its layers. It reports false if the revision is not kept, or is not by the
// author asked for.
func (h *history) describe(seq uint64) (Revision, bool) {
	r := h.db.Log.Get(seq)
	if r == nil || h.filter.Unit != "" && r.Author != h.author {
		return Revision{}, false
	}
	return Revision{
		Number:    seq,
		Unit:      h.db.Peers.NameOf(r.Author),
		Made:      time.Unix(r.Edited, 0).UTC(),
		Merged:    time.Unix(r.Made, 0).UTC(),
		Note:      r.Note,
		Declined:  r.Refused,
		Conflicts: r.Mentions,
		Layers:    []LayerChange{},
	}, true
}

func (h *history) ofLayers() {
	for seq := h.db.Meta.Head.Seq; seq > h.db.Meta.Pruned && !h.full(); seq-- {
		r, ok := h.describe(seq)
		if !ok {
			continue
		}
		for _, ly := range h.layers {
			change := LayerChange{Name: ly.Name}
			for entries := range h.db.Log.LayerEntries(seq, ly) {
				h.count(&change, entries)
			}
			if change.Inserted+change.Updated+change.Deleted > 0 {
				r.Layers = append(r.Layers, change)
			}
		}
		if h.filter.Layer == "" || len(r.Layers) > 0 || setsUp(r, h.layers[0]) {
			h.log = append(h.log, r)
		}
	}
}

// setsUp reports whether a revision added the layer, or changed its settings.
func setsUp(r Revision, ly *ledger.Layer) bool {
	return ly.Added == r.Number || strings.HasPrefix(r.Note, ly.Name+": ")
}

// count adds entries, which are all of one layer, to change.
func (h *history) count(change *LayerChange, entries []ledger.Entry) {
	ly := entries[0].Layer
	var counts ledger.Counts
	var inserted []wire.Row
	for _, e := range entries {
		counts.Add(e.Op(), 1)
		if ly.Numbered && e.Op() == wire.Insert {
			inserted = append(inserted, ly.KeyOf(e.After))
		}
	}
	change.Inserted += counts.Inserted
	change.Updated += counts.Updated
	change.Deleted += counts.Deleted
	for i, local := range h.db.Numbers.Local(ly, inserted...) {
		if from, to := inserted[i][ly.Key[0]].Num, local[ly.Key[0]].Num; from != to {
			change.Renumbered++
			if len(change.Renumberings) < maxRenumberings {
				change.Renumberings = append(change.Renumberings, Renumbering{From: from, To: to})
			}
		}
	}
}

func (h *history) ofFeature(ly *ledger.Layer) error {
	id, err := findRow(h.db, ly, h.filter.Key)
	if err != nil {
		return err
	}
	for e := range h.db.Log.History(ly, id) {
		r, ok := h.describe(e.Seq)
		if !ok || h.full() {
			continue
		}
		change := LayerChange{Name: ly.Name}
		rows := h.db.Files.Versions(ly, e.Before, e.After)
		h.count(&change, []ledger.Entry{e})
		r.Layers = []LayerChange{change}
		r.Feature = &FeatureChange{}
		for i, c := range ly.Columns {
			if c.Hidden || e.Op() == wire.Update && (ly.IsKey(i) || e.After[i].Kind == wire.Unset) {
				continue
			}
			for side, into := range []*Row{&r.Feature.Before, &r.Feature.After} {
				if rows[side] != nil {
					*into = append(*into, newCell(h.db, ly, i, rows[side][i]))
				}
			}
		}
		h.log = append(h.log, r)
	}
	return nil
}

// findRow returns the identity of the row that has, or last had, a key here.
func findRow(db *replica.DB, ly *ledger.Layer, key string) (string, error) {
	parts := strings.SplitN(key, ",", len(ly.Key))
	row := make(wire.Row, len(ly.Columns))
	for n, part := range parts {
		i := ly.Key[n]
		c := &ly.Columns[i]
		number, err := strconv.ParseInt(strings.TrimSpace(part), 10, 64)
		switch parent := db.Layers.Get(c.Numbers); {
		case err != nil || c.Type == wire.TypeText && parent == nil:
			row[i] = wire.TextValue(part)
		case parent != nil:
			row[i] = db.Numbers.Owner(parent, number)
		default:
			row[i] = wire.IntValue(number)
		}
	}
	if id := ly.Identity(row); db.Base.Get(ly, id).Known() {
		return id, nil
	}
	return "", fmt.Errorf("layer %s has no feature with the key %s; `satchel layer list` shows its key columns", ly.Name, key)
}
