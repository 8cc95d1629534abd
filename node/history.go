package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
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
	// Limit is the most changes that Each is given, unless it is 0.
	Limit int
	// Caveat, unless nil, is told of what the changes leave out, such as the edits of a held layer.
	Caveat func(string)
	// GeoPackage, unless empty, names a new file for the features before and after. With no change none is written.
	GeoPackage string

	origin changes.Origin
}

func (o DiffOptions) check() error {
	if o.GeoPackage == "" {
		return nil
	}
	return gpkg.CheckNew(o.GeoPackage)
}

func (o DiffOptions) caveat(text string) {
	if o.Caveat != nil {
		o.Caveat(text)
	}
}

// layersEverNamed returns the layers that have or had a name, the latest first. With no name it returns all.
func layersEverNamed(l *ledger.Ledger, name string) (named []*ledger.Layer, err error) {
	if name == "" {
		return l.Layers.All(), nil
	}
	same := strings.EqualFold
	synced, err := l.Layers.Find(name)
	if err == nil {
		name, same = synced.Name, func(a, b string) bool { return a == b }
	}
	named = slices.DeleteFunc(slices.Clone(l.Layers.All()), func(ly *ledger.Layer) bool { return !same(ly.Name, name) })
	if len(named) == 0 {
		return nil, err
	}
	slices.SortStableFunc(named, func(a, b *ledger.Layer) int { return cmp.Compare(b.Added, a.Added) })
	return named, nil
}

func (o DiffOptions) deliver(ctx context.Context, l *ledger.Ledger, find func([]*ledger.Layer) *changes.Set) error {
	layers, err := layersEverNamed(l, o.Layer)
	if err != nil {
		return err
	}
	set := find(layers)
	if o.GeoPackage != "" {
		if err := changes.Draw(ctx, l, o.GeoPackage, set, layers); err != nil && !errors.Is(err, changes.ErrNothing) {
			return err
		}
	}
	given := 0
	for _, ly := range layers {
		if o.Each == nil || !set.Has(ly) {
			continue
		}
		for c := range describeChanges(l, ly, set) {
			if given++; o.Limit > 0 && given > o.Limit {
				o.caveat(fmt.Sprintf("only the first %d changes are listed", o.Limit))
				return nil
			}
			c.Bundle, c.From = o.origin.Bundle, o.origin.From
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
				if ly.Held != "" && !ly.Retired {
					opts.caveat(fmt.Sprintf("layer %s is held, so its latest edits are not listed", ly.Name))
				}
			}
			return changes.Between(db.Ledger, changes.After(sealed), changes.After(db.Meta.Head.Seq), layers)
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
		first, err := changes.Find(db.Ledger, from, changes.Start)
		last := changes.After(db.Meta.Head.Seq)
		if err == nil && to != "" {
			last, err = changes.Find(db.Ledger, to, changes.End)
		}
		if err != nil {
			return err
		}
		if first.Seq > last.Seq {
			return fmt.Errorf("%s is later than %s; name the earlier one first", from, to)
		}
		return opts.deliver(ctx, db.Ledger, func(layers []*ledger.Layer) *changes.Set {
			for _, note := range changes.Unlisted(db.Ledger, first, last, layers) {
				opts.caveat(note)
			}
			return changes.Between(db.Ledger, first, last, layers)
		})
	}
	if changes.IsRevision(to) {
		return h.node.dir().Do(ctx, store.Read, report)
	}
	return h.node.preview(ctx, report)
}

// Arrived reports what one of a unit's last answers changed, as far as that is kept. The latest has the highest number,
// and 0 stands for [Status.Arrived].
func (h History) Arrived(ctx context.Context, number uint64, opts DiffOptions) error {
	return h.node.dir().Do(ctx, store.Read, func(db *replica.DB) error {
		if last, _ := db.Exchanges.LastWithRows(); number == 0 {
			number = last.Number
		}
		return opts.deliver(ctx, db.Ledger, func([]*ledger.Layer) *changes.Set { return db.Exchanges.Arrived(number) })
	})
}

// DryRun reports what the imports or reverts would do that run makes, as dry runs, with the context that it is given.
func (h History) DryRun(ctx context.Context, opts DiffOptions, run func(context.Context) error) error {
	if err := opts.check(); err != nil {
		return err
	}
	written := false
	return run(changes.Observe(ctx, func(l *ledger.Ledger, origin changes.Origin, set *changes.Set) error {
		if written {
			_ = os.Remove(opts.GeoPackage) // there is none if the first bundle changed nothing
			return errors.New("a GeoPackage takes the changes of only one bundle; name one file, and not its folder")
		}
		written, opts.origin = opts.GeoPackage != "", origin
		if origin.Bundle != "" && l.IsCentral() {
			for _, note := range changes.Said(l, origin.Head) {
				opts.caveat(origin.Bundle + ": " + note)
			}
		}
		return opts.deliver(ctx, l, func([]*ledger.Layer) *changes.Set { return set })
	}))
}

// Note seals what editors have saved, and keeps a person's words with it. It does nothing if there are none.
func (h History) Note(ctx context.Context, text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return h.node.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		if central := db.Peers.Get(wire.CentralID); !db.IsCentral() && central.Heard != 0 && !central.ReadsFormat2() {
			slog.WarnContext(ctx, "central runs an earlier satchel, so the note stays in this unit's log")
		}
		return orders.SealWithRemark(db, text)
	})
}
