package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Layer describes a table under sync.
type Layer struct {
	Name string `json:"name"`
	// Schema and Table say where this node's database has it. They are set only by [Node.Layers].
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table,omitempty"`
	Mode   string `json:"mode"`
	// OwnerColumn names each row's unit, in a backup layer.
	OwnerColumn string `json:"owner_column,omitempty"`
	ByArea      bool   `json:"by_area"`
	// Follows names the columns by which its rows go where their parents go by area.
	Follows []string `json:"follows,omitempty"`
	// Merge is "vertex", "column" or "feature".
	Merge string `json:"merge"`
	// Key names the columns that identify a row. It is empty if the table has no key of its own.
	Key []string `json:"key"`
	// Geometry names the column that holds the feature's geometry, if there is one.
	Geometry string `json:"geometry,omitempty"`
	// CRS is its coordinate system, as a code such as EPSG:2056, or else as WKT.
	CRS string `json:"crs,omitempty"`
	// View says that central's rows come from a view.
	View bool `json:"view,omitempty"`
	// Rows is the count as of the last exchange.
	Rows int64 `json:"rows"`
	// Numbers is "blocks" or "dense", if the layer's key is counted up.
	Numbers string `json:"numbers,omitempty"`
	// References lists each foreign key as COLUMN=LAYER, or as COLUMN=LAYER.COLUMN if it is not to the key.
	References []string `json:"references,omitempty"`
	// Unconfirmed lists those of them that satchel has found, and that bring no rows along until `layer set` names them.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Attachments lists each column whose files travel as COLUMN=DIR.
	Attachments []string `json:"attachments,omitempty"`
	// Latest names the edit stamps, and Ignore the columns that stay local.
	Latest []string `json:"latest,omitempty"`
	Ignore []string `json:"ignore,omitempty"`
	// Held says why the layer waits for a person.
	Held string `json:"held,omitempty"`
}

func describeLayer(db *replica.DB, ly *ledger.Layer) Layer {
	out := Layer{Name: ly.Name, Mode: ly.Mode, Merge: ly.MergeRule(), Key: []string{}, Rows: ly.Rows, Held: ly.Held}
	out.ByArea = ly.ByArea
	for _, k := range db.Layers.Following()[ly] {
		out.Follows = append(out.Follows, ly.Columns[k.Columns[0]].Name)
	}
	out.View = ly.View
	if i := ly.Geometry(); i >= 0 {
		out.Geometry = ly.Columns[i].Name
		out.CRS = crsText(ly.Columns[i].Spatial.CRS)
	}
	if ly.Mode == policy.Backup {
		out.OwnerColumn = ly.Columns[ly.Owner].Name
	}
	for _, i := range ly.Key {
		if !ly.Columns[i].Hidden {
			out.Key = append(out.Key, ly.Columns[i].Name)
		}
	}
	for _, c := range ly.Columns {
		for _, dir := range c.Folders() {
			if !c.Dropped {
				out.Attachments = append(out.Attachments, c.Name+"="+dir)
			}
		}
		if c.Latest && !c.Dropped {
			out.Latest = append(out.Latest, c.Name)
		}
	}
	out.Ignore = ly.Ignored
	if ly.Numbered && ly.Dense {
		out.Numbers = numbersDense
	} else if ly.Numbered {
		out.Numbers = numbersInBlocks
	}
	for _, k := range db.Layers.Outbound(ly) {
		out.References = append(out.References, formatReference(k)...)
	}
	for _, k := range db.Layers.Pointers(ly) {
		out.References = append(out.References, formatReference(k)...)
		if !k.List && !slices.ContainsFunc(k.Columns, ly.IsKey) {
			out.Unconfirmed = append(out.Unconfirmed, formatReference(k)...)
		}
	}
	return out
}

func crsText(c wire.CRS) string {
	if strings.EqualFold(c.Authority, "EPSG") && c.Code > 0 {
		return fmt.Sprint("EPSG:", c.Code)
	}
	// A GeoPackage has this word where it has no definition.
	return cmp.Or(strings.TrimPrefix(c.WKT2, "undefined"), strings.TrimPrefix(c.WKT, "undefined"))
}

// formatReference writes a reference as the option --reference takes it, with one pair for each column.
func formatReference(k ledger.Link) (pairs []string) {
	for n, i := range k.Columns {
		pair := k.Child.Columns[i].Name + "=" + k.Parent.Name
		if !k.ToKey() {
			pair += "." + k.Parent.Columns[k.To[n]].Name
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// Layers lists the node's layers by name.
func (n *Node) Layers(ctx context.Context) ([]Layer, error) {
	return read(ctx, n, func(db *replica.DB) ([]Layer, error) {
		layers := []Layer{}
		for _, ly := range db.Layers.Synced() {
			at, err := db.Tables.Catalog().Locate(&ly.Layer)
			if err != nil && !errors.As(err, new(*store.UnfitError)) {
				return nil, err
			}
			layer := describeLayer(db, ly)
			layer.Schema, layer.Table = at.Schema, cmp.Or(at.Relation, at.Name)
			layers = append(layers, layer)
		}
		slices.SortFunc(layers, func(a, b Layer) int { return cmp.Compare(a.Name, b.Name) })
		return layers, nil
	})
}

// ConfirmLayer releases a held layer, and takes its changes as edits. A table
// that had rows before its layer arrived is adopted.
func (n *Node) ConfirmLayer(ctx context.Context, name string) error {
	return n.release(ctx, name, tables.AdoptRows, orders.Confirm)
}

// DiscardLayer releases a held layer, and puts back the rows that it had. What
// the table holds is first saved in the node's folder.
func (n *Node) DiscardLayer(ctx context.Context, name string) error {
	return n.release(ctx, name, tables.ReplaceRows, afterBackup(orders.Discard))
}

// DiscardDeletes releases a held layer by bringing back its deleted rows, and takes
// its other changes as edits. What the table holds is first saved in the node's folder.
func (n *Node) DiscardDeletes(ctx context.Context, name string) error {
	return n.release(ctx, name, "", afterBackup(orders.Revive))
}

// afterBackup returns discard, preceded by a backup of each table that it may change.
func afterBackup(discard func(*replica.DB, *ledger.Layer) error) func(*replica.DB, *ledger.Layer) error {
	return func(db *replica.DB, ly *ledger.Layer) error {
		if ly.Apart {
			return fmt.Errorf("it has no edits to discard: %s", ly.Held)
		}
		for _, affected := range db.Layers.Synced() {
			if affected != ly && !affected.Dependent {
				continue
			}
			at, err := db.Tables.Catalog().Locate(&affected.Layer)
			if err == nil && at.Occupied {
				err = db.Tables.BackUp(affected)
			}
			if err != nil {
				return err
			}
		}
		return discard(db, ly)
	}
}

// release ends the hold on a layer by calling how. If the layer is held because its table had rows before it
// arrived, existing says what becomes of those rows instead; "" refuses such a layer.
func (n *Node) release(ctx context.Context, name, existing string, how func(*replica.DB, *ledger.Layer) error) error {
	return n.change(ctx, func(db *replica.DB) error {
		ly, err := db.Layers.Find(name)
		if err != nil {
			return err
		}
		if ly.Held == "" {
			return fmt.Errorf("layer %s is not held, so there is nothing to release", ly.Name)
		}
		if existing == "" && (ly.Absent || ly.Dropped) {
			return fmt.Errorf("layer %s is not held for deleted rows: %s", ly.Name, ly.Held)
		}
		if ly.Absent {
			ly.ChooseForExisting(existing)
			_, err = orders.Seal(db)
		} else {
			err = how(db, ly)
		}
		if err != nil {
			return fmt.Errorf("layer %s: %w", ly.Name, err)
		}
		// A hold for a neighbour's sake begins only once the layer's own edits are in.
		if ly.Held != "" && !ly.Apart {
			return fmt.Errorf("layer %s is still held: %s", ly.Name, ly.Held)
		}
		return errors.Join(judge.Resume(db), db.Tables.Relock())
	})
}
