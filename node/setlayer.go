package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// LayerSettings change a layer. An empty or nil field is left as it is; the
// others are as in [LayerOptions], and lists add to what is set.
type LayerSettings struct {
	Mode, OwnerColumn, Merge, Numbers string
	Geometry, Follow                  string
	NoReferences                      []string
	ByArea                            *bool
	References                        []Reference
	Latest, Ignore                    []string
	// Attachments with no Dir stop a column's files from travelling.
	Attachments []Attachments
	// Renamed and Dropped say what became of columns that the table has lost,
	// where their values do not show it.
	Renamed []Rename
	Dropped []string
	// DryRun reports what would change, and changes nothing.
	DryRun bool
}

// Rename says that a column has a new name.
type Rename struct{ From, To string }

// SetLayer changes a layer for the whole network, and confirms the columns that
// were renamed, dropped or retyped in its table. It returns what it changed.
func (n *Node) SetLayer(ctx context.Context, name string, s LayerSettings) (changes []string, err error) {
	if !n.mayChangeSetup() {
		return nil, orders.ErrNotAdmin
	}
	if err := cmp.Or(checkMerge(s.Merge), checkNumbers(s.Numbers)); err != nil {
		return nil, err
	}
	err = n.dir().Do(ctx, store.Write, func(db *replica.DB) error {
		head := db.Meta.Head.Seq
		if err := s.apply(db, name); err != nil {
			return err
		}
		changes = []string{}
		for r := range db.Log.After(head) {
			if r.Note != "" {
				changes = append(changes, r.Note)
			}
		}
		if s.DryRun {
			return nodedir.ErrDryRun
		}
		return nil
	})
	return changes, err
}

func checkMerge(rule string) error {
	if !slices.Contains([]string{"", wire.MergeByVertex, wire.MergeByColumn, wire.MergeByFeature}, rule) {
		return fmt.Errorf("%q is not a way to merge; use vertex, column or feature", rule)
	}
	return nil
}

// apply orders the changes to columns, and then the other settings. It seals only once the columns are settled,
// since a seal would add a column that is to be ignored.
func (s LayerSettings) apply(db *replica.DB, name string) error {
	ly, err := db.Layers.Find(name)
	if err != nil {
		return err
	}
	if ly.Absent {
		return fmt.Errorf("layer %s has no table here yet; `satchel status` says why", ly.Name)
	}
	for _, order := range []func(*replica.DB, *ledger.Layer) (wire.LayerOrder, error){s.columns, s.rules} {
		o, err := order(db, ly)
		if err == nil && !reflect.DeepEqual(o, wire.LayerOrder{}) {
			o.ID = ly.ID
			err = orders.Submit(db, wire.Order{Layer: &o})
		}
		if err != nil {
			return err
		}
		if _, err := orders.Seal(db); err != nil {
			return err
		}
	}
	return errors.Join(judge.Resume(db), db.Numbering.Advance(), db.Tables.Relock())
}

// columns returns the order for the columns that were renamed, dropped or retyped, or are to be ignored.
func (s LayerSettings) columns(db *replica.DB, ly *ledger.Layer) (o wire.LayerOrder, err error) {
	hints := orders.Hints{Dropped: s.Dropped}
	for _, r := range s.Renamed {
		hints.Renamed = append(hints.Renamed, orders.Rename(r))
	}
	// The last seal may have found the layer held, and an order must not go by that.
	ly.Release()
	o.Alter, err = orders.Alterations(db, ly, hints)
	if err != nil {
		return o, err
	}
	if s.Ignore == nil {
		return o, nil
	}
	d, err := db.Tables.Catalog().Describe(db.Tables.NameOf(ly), nil)
	if err != nil {
		return o, err
	}
	names := columnNames(&d.Layer)
	for _, name := range s.Ignore {
		i, err := spelling.PickName("column", name, names, "check the columns of "+ly.Name)
		if err != nil {
			return o, err
		}
		o.Ignore = append(o.Ignore, names[i])
	}
	return o, nil
}

// rules returns the order for all the other settings.
func (s LayerSettings) rules(db *replica.DB, ly *ledger.Layer) (wire.LayerOrder, error) {
	o := wire.LayerOrder{Mode: s.Mode, Owner: s.OwnerColumn, Latest: s.Latest, ByArea: s.ByArea, Geometry: s.Geometry, Follow: s.Follow}
	if s.Merge != "" {
		o.ByFeature = new(s.Merge == wire.MergeByFeature)
	}
	if s.Merge == wire.MergeByVertex {
		o.ByVertex = new(true)
	}
	for _, at := range s.Attachments {
		dir, err := at.cleanDir()
		if err != nil {
			return o, err
		}
		o.Attach = append(o.Attach, wire.Folder{Column: at.Column, Dir: dir})
	}
	if s.Numbers != "" {
		o.Dense = new(s.Numbers == numbersDense)
	}
	o.Unrelated = s.NoReferences
	if s.References == nil {
		return o, nil
	}
	d, err := db.Tables.Catalog().Describe(db.Tables.NameOf(ly), ly.Ignored)
	if err != nil {
		return o, fmt.Errorf("layer %s: %w", ly.Name, err)
	}
	for _, r := range s.References {
		i, err := spelling.PickName("column", r.Column, columnNames(&d.Layer), "check the columns of "+ly.Name)
		if err != nil {
			return o, err
		}
		k, parent, err := relate(db, d, i, layerTargets(db), r)
		if err != nil {
			return o, err
		}
		o.Refer = append(o.Refer, wire.Relation{Columns: k.Columns, Layer: parent.def.ID, To: k.To, List: k.List})
	}
	return o, nil
}

// RemoveLayers takes layers out of sync. Their tables stay at every node, and
// edits that are still in transit end as conflicts.
func (n *Node) RemoveLayers(ctx context.Context, names []string) error {
	return n.changeSetup(ctx, func(db *replica.DB) error {
		chosen := map[*ledger.Layer]bool{}
		for _, name := range names {
			ly, err := db.Layers.Find(name)
			if err != nil {
				return err
			}
			chosen[ly] = true
		}
		for _, ly := range slices.Backward(db.Layers.Synced()) {
			if chosen[ly] {
				if err := orders.Submit(db, wire.Order{Layer: &wire.LayerOrder{ID: ly.ID, Remove: true}}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
