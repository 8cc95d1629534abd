package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// History shows a node's changes feature by feature, and its layers as they were. [Node.Log] lists its revisions.
//
// A moment is a revision's number, or a date as a person types it, such as 2026-03-01, 1 March 2026 or 2026-03-01 14:30.
// That is in the zone of the node's editors.
type History struct{ node *Node }

// History returns the node's.
func (n *Node) History() History { return History{node: n} }

// DiffOptions say which changes are wanted, and where they go.
type DiffOptions struct {
	// Layer, unless empty, keeps to one.
	Layer string
	// Each, unless nil, is given the changes, layer by layer. It must not use the node.
	Each func(Change) error
	// Held, unless nil, is told by [History.Waiting] of each layer that is held, and whose latest edits are thus left out.
	Held func(layer string)
	// GeoPackage, unless empty, names a new file for the features before and after. With no change none is written.
	GeoPackage string

	from string
}

func (o DiffOptions) check() error {
	if o.GeoPackage == "" {
		return nil
	}
	return gpkg.CheckNew(o.GeoPackage)
}

// layers returns those that the options ask for, with the removed ones.
func (o DiffOptions) layers(l *ledger.Ledger) ([]*ledger.Layer, error) {
	if o.Layer == "" {
		return l.Layers.All(), nil
	}
	ly, err := findAnyLayer(l, o.Layer)
	return []*ledger.Layer{ly}, err
}

// findAnyLayer is [ledger.Layers.Find], and finds a removed layer too.
func findAnyLayer(l *ledger.Ledger, name string) (*ledger.Layer, error) {
	ly, err := l.Layers.Find(name)
	all := l.Layers.All()
	if at := slices.IndexFunc(all, func(ly *ledger.Layer) bool { return strings.EqualFold(ly.Name, name) }); err != nil && at >= 0 {
		return all[at], nil
	}
	return ly, err
}

func (o DiffOptions) deliver(ctx context.Context, l *ledger.Ledger, find func([]*ledger.Layer) *changes.Set) error {
	layers, err := o.layers(l)
	if err != nil {
		return err
	}
	set := find(layers)
	if o.GeoPackage != "" {
		if err := changes.Draw(ctx, l, o.GeoPackage, set, layers); err != nil && !errors.Is(err, changes.ErrNothing) {
			return err
		}
	}
	for _, ly := range layers {
		if o.Each == nil || !set.Has(ly) {
			continue
		}
		for c := range describeChanges(l, ly, set) {
			c.From = o.from
			if err := o.Each(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// Waiting reports the changes made at a unit that central has not acknowledged. At central it reports the direct edits
// that no run has sealed yet. It changes nothing.
func (h History) Waiting(ctx context.Context, opts DiffOptions) error {
	if err := opts.check(); err != nil {
		return err
	}
	return h.node.previewFrom(ctx, func(db *replica.DB, sealed uint64) error {
		if !db.IsCentral() {
			sealed = db.Meta.Acked
		}
		return opts.deliver(ctx, db.Ledger, func(layers []*ledger.Layer) *changes.Set {
			for _, ly := range layers {
				if ly.Held != "" && !ly.Retired && opts.Held != nil {
					opts.Held(ly.Name)
				}
			}
			return changes.Between(db.Ledger, sealed, db.Meta.Head.Seq, layers)
		})
	})
}

// Between reports what changed after one moment, up to another. A day counts from its start in from, and to its end in to.
// With no to it takes in all that editors have saved. A unit has only its own edits.
func (h History) Between(ctx context.Context, from, to string, opts DiffOptions) error {
	if err := opts.check(); err != nil {
		return err
	}
	report := func(db *replica.DB) error {
		first, err := changes.Revision(db.Ledger, from, changes.Start)
		last := db.Meta.Head.Seq
		if err == nil && to != "" {
			last, err = changes.Revision(db.Ledger, to, changes.End)
		}
		if err != nil {
			return err
		}
		if first > last {
			return fmt.Errorf("%s is later than %s; name the earlier one first", from, to)
		}
		return opts.deliver(ctx, db.Ledger, func(layers []*ledger.Layer) *changes.Set {
			return changes.Between(db.Ledger, first, last, layers)
		})
	}
	if isNumber(to) {
		return h.node.dir().Do(ctx, store.Read, report)
	}
	return h.node.preview(ctx, report)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// Arrived reports what one of a unit's last answers changed, as far as that is kept. The latest has the highest number.
func (h History) Arrived(ctx context.Context, number uint64, opts DiffOptions) error {
	return h.node.dir().Do(ctx, store.Read, func(db *replica.DB) error {
		return opts.deliver(ctx, db.Ledger, func([]*ledger.Layer) *changes.Set { return db.Exchanges.Arrived(number) })
	})
}

// DryRun reports what the imports or reverts would do that run makes, as dry runs, with the context that it is given.
func (h History) DryRun(ctx context.Context, opts DiffOptions, run func(context.Context) error) error {
	if err := opts.check(); err != nil {
		return err
	}
	seen := false
	return run(changes.Observe(ctx, func(l *ledger.Ledger, from string, set *changes.Set) error {
		if seen && opts.GeoPackage != "" {
			return errors.New("a GeoPackage takes the changes of only one bundle; name this one's file to see it")
		}
		seen, opts.from = true, from
		return opts.deliver(ctx, l, func([]*ledger.Layer) *changes.Set { return set })
	}))
}

// Note seals what editors have saved, and keeps a person's words with it. It does nothing if there are none.
func (h History) Note(ctx context.Context, text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return h.node.dir().Do(ctx, store.Seal, func(db *replica.DB) error { return orders.SealWithRemark(db, text) })
}

// SnapshotOptions say what a snapshot holds. The zero value takes every layer as it is now.
type SnapshotOptions struct {
	// AsOf is a moment at central. A day counts to its end.
	AsOf   string
	Layers []string
}

// Snapshot says what [History.Snapshot] has written.
type Snapshot struct {
	File     string          `json:"file"`
	Revision uint64          `json:"revision"`
	Layers   []SnapshotLayer `json:"layers"`
	// Notes say what it may have otherwise than it was.
	Notes []string `json:"notes,omitempty"`
}

// SnapshotLayer is one of its layers.
type SnapshotLayer struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
}

// Snapshot writes the layers to a new, plain GeoPackage, with the columns that they had at the time. It seals what editors
// have saved, and then holds no lock while it writes.
func (h History) Snapshot(ctx context.Context, path string, opts SnapshotOptions) (s Snapshot, err error) {
	if err := gpkg.CheckNew(path); err != nil {
		return s, err
	}
	if opts.AsOf != "" && !h.node.dir().IsCentral() {
		return s, errors.New("a unit keeps only the history of its own edits; ask central for the layers as they were, " +
			"or leave out --as-of")
	}
	if !isNumber(opts.AsOf) {
		err = h.node.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
			_, err := orders.Seal(db)
			return err
		})
	}
	if err != nil {
		return s, err
	}
	return read(ctx, h.node, func(db *replica.DB) (Snapshot, error) { return opts.write(ctx, db, path) })
}

func (o SnapshotOptions) write(ctx context.Context, db *replica.DB, path string) (s Snapshot, err error) {
	s = Snapshot{File: path, Revision: db.Meta.Head.Seq, Layers: []SnapshotLayer{}}
	if o.AsOf != "" {
		if s.Revision, err = changes.Revision(db.Ledger, o.AsOf, changes.End); err != nil {
			return s, err
		}
	}
	defs, err := o.choose(db, s.Revision)
	if err != nil {
		return s, err
	}
	for _, ly := range db.Layers.All() {
		if defs[ly] != nil && ly.Held != "" && o.AsOf == "" {
			s.Notes = append(s.Notes, fmt.Sprintf("layer %s is held, so it lacks the edits that wait", ly.Name))
		}
	}
	if s.Revision < db.Meta.UndatedColumns {
		s.Notes = append(s.Notes, fmt.Sprintf("the satchel of that time kept no former columns, so the layers and their columns "+
			"are those of revision %d", db.Meta.UndatedColumns))
	}
	written, err := changes.Snapshot(ctx, db.Ledger, path, s.Revision, defs)
	for _, w := range written {
		s.Layers = append(s.Layers, SnapshotLayer(*w))
	}
	return s, err
}

// choose returns the layers that the options name, of those that there were after a revision.
func (o SnapshotOptions) choose(db *replica.DB, seq uint64) (map[*ledger.Layer]*wire.Layer, error) {
	defs := map[*ledger.Layer]*wire.Layer{}
	if db.IsCentral() {
		defs = db.DefinitionsAfter(seq)
	}
	var layers []*ledger.Layer
	var names []string
	for _, ly := range db.Layers.All() {
		if !db.IsCentral() && !ly.Retired && !ly.Absent {
			defs[ly] = &ly.Layer
		}
		if defs[ly] != nil {
			layers, names = append(layers, ly), append(names, ly.Name)
		}
	}
	if layers == nil {
		return nil, fmt.Errorf("there was no layer at revision %d; `satchel log` shows when each was added", seq)
	}
	if len(o.Layers) == 0 {
		return defs, nil
	}
	chosen := map[*ledger.Layer]*wire.Layer{}
	for _, name := range o.Layers {
		at, err := spelling.PickName("layer", strings.TrimSpace(name), names, "at that time there were "+strings.Join(names, ", "))
		if err != nil {
			return nil, err
		}
		chosen[layers[at]] = defs[layers[at]]
	}
	return chosen, nil
}
