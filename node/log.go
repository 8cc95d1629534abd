package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Revision is one step in a node's history. Central's has every unit's edits; a
// unit's, its own.
type Revision struct {
	Number uint64 `json:"revision"`
	Unit   string `json:"unit"`
	// Begun and Made are when its first and its last edit were saved, and Sealed when satchel took them up, all by the
	// author's clock. Merged is when it reached this node. In the history of a layer or a feature, they are of those edits.
	Begun  time.Time `json:"begun"`
	Made   time.Time `json:"made"`
	Sealed time.Time `json:"sealed"`
	Merged time.Time `json:"merged"`
	// Login is the user who ran satchel at the author's. Roles are those that saved the edits, in PostgreSQL.
	Login string   `json:"login,omitempty"`
	Roles []string `json:"roles,omitempty"`
	// Note is what a person said of it, or what it did to the set-up. Declined says why central would not.
	Note     string        `json:"note,omitempty"`
	Declined string        `json:"declined,omitempty"`
	Layers   []LayerChange `json:"layers"`
	// Conflicts counts the records that it made or settled.
	Conflicts int64 `json:"conflicts"`
	// Feature is set in the history of one feature.
	Feature *FeatureChange `json:"feature,omitempty"`
}

// Editor names who made the edits, as well as that is known.
func (r Revision) Editor() string { return cmp.Or(strings.Join(r.Roles, ", "), r.Login) }

// LayerChange counts what a revision did to a layer.
type LayerChange struct {
	Name     string `json:"name"`
	Inserted int64  `json:"inserted"`
	Updated  int64  `json:"updated"`
	Deleted  int64  `json:"deleted"`
	// Rejected counts those of them that did not go in at central. Only a unit has any.
	Rejected int64 `json:"rejected,omitempty"`
	// MergedShapes counts those whose geometry was merged with the edits of others.
	MergedShapes int64 `json:"merged_shapes,omitempty"`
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
	// Shapes, MergedFrom and Conflict are as in [Change].
	Shapes     map[string]string `json:"shapes,omitempty"`
	MergedFrom []string          `json:"merged_from,omitempty"`
	Conflict   string            `json:"conflict,omitempty"`
}

// LogFilter narrows a history. The zero value takes all that is kept.
type LogFilter struct {
	// Key picks one feature of Layer, with commas between several columns.
	Layer, Key, Unit string
	// Feature, from a [Change] or a [Conflict], picks one in place of Layer and Key.
	Feature string
	// Since and Until are dates as in [History], between which the edits were saved. Each takes in its whole day.
	Since, Until string
	// Before, unless it is 0, keeps to the revisions with lower numbers.
	Before uint64
	// Limit is the most revisions to return, unless it is 0.
	Limit int
}

// Log returns the node's history, newest first.
func (n *Node) Log(ctx context.Context, filter LogFilter) ([]Revision, error) {
	return read(ctx, n, func(db *replica.DB) (log []Revision, err error) {
		h := history{db: db, filter: filter, log: []Revision{}}
		if filter.Unit != "" {
			h.author, err = findAuthor(db, filter.Unit)
			if err != nil {
				return nil, err
			}
		}
		if err := h.readDates(); err != nil {
			return nil, err
		}
		err = h.collect()
		return h.log, err
	})
}

func (h *history) collect() error {
	if ly, id := namedFeature(h.db.Ledger, h.filter.Feature); ly != nil {
		h.ofFeature(ly, id)
		return nil
	}
	layers, err := layersEverNamed(h.db.Ledger, h.filter.Layer)
	if err != nil {
		return err
	}
	if h.filter.Layer == "" || h.filter.Key == "" {
		h.ofLayers(layers)
		return nil
	}
	// A layer that was removed and added again may have had the feature either time.
	var misses []error
	for _, ly := range layers {
		if id, err := findRow(h.db, ly, h.filter.Key); err == nil {
			h.ofFeature(ly, id)
		} else {
			misses = append(misses, err)
		}
	}
	if len(misses) == len(layers) {
		return misses[0]
	}
	return nil
}

func (h *history) readDates() (err error) {
	if h.filter.Since != "" {
		h.since, err = changes.Instant(h.db.Ledger, h.filter.Since, changes.Start)
		if err == nil && h.db.Meta.Pruned > 0 {
			err = changes.CheckKept(h.db.Ledger, h.since)
		}
	}
	if h.filter.Until != "" && err == nil {
		h.until, err = changes.Instant(h.db.Ledger, h.filter.Until, changes.End)
		if err == nil && h.db.Meta.Pruned > 0 {
			err = changes.CheckKept(h.db.Ledger, h.until)
		}
		if err == nil && h.since.After(h.until) {
			err = fmt.Errorf("%s is later than %s; name the earlier one first", h.filter.Since, h.filter.Until)
		}
	}
	return err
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
	// since and until are zero if the filter has none.
	since, until time.Time
	log          []Revision
}

func (h *history) full() bool { return h.filter.Limit > 0 && len(h.log) >= h.filter.Limit }

// moment returns a time that JSON can spell, whatever a clock has said.
func moment(unix int64) time.Time {
	const lastOf9999 = 253402300799
	return time.Unix(min(max(unix, 0), lastOf9999), 0).UTC()
}

// describe returns a revision without its layers, dated by some of its saves as in [ledger.Revision.Credit]. It reports
// false if the revision is not kept, or the filter leaves it out.
func (h *history) describe(seq uint64, layer wire.LayerID, saves ledger.Saves) (Revision, bool) {
	r := h.db.Log.Get(seq)
	if r == nil || h.filter.Unit != "" && r.Author != h.author || h.filter.Before != 0 && seq >= h.filter.Before {
		return Revision{}, false
	}
	credit := r.Credit(layer, saves)
	described := Revision{
		Number:    seq,
		Unit:      h.db.Peers.NameOf(r.Author),
		Begun:     moment(credit.First),
		Made:      moment(credit.Last),
		Sealed:    moment(r.Edited),
		Merged:    moment(r.Made),
		Login:     r.Login,
		Roles:     credit.Roles,
		Note:      strings.Trim(r.Note+"; "+r.Remark, "; "),
		Declined:  r.Refused,
		Conflicts: r.Mentions,
		Layers:    []LayerChange{},
	}
	return described, !described.Made.Before(h.since) && (h.until.IsZero() || !described.Begun.After(h.until))
}

// ofLayers lists the revisions that bear on some layers, or all if the filter names none.
func (h *history) ofLayers(layers []*ledger.Layer) {
	var id wire.LayerID
	if len(layers) == 1 {
		id = layers[0].ID
	}
	for seq := min(h.db.Meta.Head.Seq, h.filter.Before-1); seq > h.db.Meta.Pruned && !h.full(); seq-- {
		r, ok := h.describe(seq, id, ledger.Saves{})
		if !ok {
			continue
		}
		for _, ly := range layers {
			change := LayerChange{Name: ly.Name}
			for entries := range h.db.Log.LayerEntries(seq, ly) {
				h.count(&change, entries)
			}
			if change.Inserted+change.Updated+change.Deleted > 0 {
				r.Layers = append(r.Layers, change)
			}
		}
		if h.filter.Layer == "" || len(r.Layers) > 0 || slices.ContainsFunc(layers, r.setsUp) {
			h.log = append(h.log, r)
		}
	}
}

// setsUp reports whether a revision added the layer, or changed its settings.
func (r Revision) setsUp(ly *ledger.Layer) bool {
	return ly.Added == r.Number || strings.HasPrefix(r.Note, ly.Name+": ")
}

// count adds entries, which are all of one layer, to change.
func (h *history) count(change *LayerChange, entries []ledger.Entry) {
	ly := entries[0].Layer
	var counts ledger.Counts
	var inserted []wire.Row
	for _, e := range entries {
		counts.Add(e.Op(), 1)
		if e.Blend.From != nil {
			change.MergedShapes++
		}
		// A row that comes back after a delete has had its number since it was first added.
		if ly.Numbered && e.Op() == wire.Insert && e.Prev == 0 {
			inserted = append(inserted, ly.KeyOf(e.After))
		}
	}
	for _, rejection := range changes.Rejections(h.db.Ledger, entries) {
		if rejection != nil {
			change.Rejected++
		}
	}
	change.Inserted += counts.Inserted
	change.Updated += counts.Updated
	change.Deleted += counts.Deleted
	for i, local := range h.db.Numbers.Local(ly, inserted...) {
		if from, to := inserted[i][ly.Key[0]].Num, local[ly.Key[0]].Num; from != to && from < ledger.NoProposal {
			change.Renumbered++
			if len(change.Renumberings) < maxRenumberings {
				change.Renumberings = append(change.Renumberings, Renumbering{From: from, To: to})
			}
		}
	}
}

func (h *history) ofFeature(ly *ledger.Layer, id string) {
	teller := newShapeTeller(ly)
	for e := range h.db.Log.History(ly, id) {
		r, ok := h.describe(e.Seq, ly.ID, e.Saves)
		if !ok || h.full() {
			continue
		}
		change := LayerChange{Name: ly.Name}
		rows := h.db.Files.Versions(ly, e.Before, e.After)
		h.count(&change, []ledger.Entry{e})
		r.Layers = []LayerChange{change}
		r.Feature = &FeatureChange{Shapes: withAuthors(teller.tell(ly, e.Before, e.After), e.Blend.From), MergedFrom: e.Blend.From}
		if rejection := changes.Rejections(h.db.Ledger, []ledger.Entry{e})[0]; rejection != nil {
			r.Feature.Conflict = rejection.Words()
		}
		for i, c := range ly.Columns {
			if c.Hidden || e.Op() == wire.Update && (ly.IsKey(i) || e.After[i].Kind == wire.Unset) {
				continue
			}
			for side, into := range []*Row{&r.Feature.Before, &r.Feature.After} {
				if rows[side] != nil {
					*into = append(*into, newCell(h.db.Ledger, ly, i, rows[side][i]))
				}
			}
		}
		h.log = append(h.log, r)
	}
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
