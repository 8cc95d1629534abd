package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// Finding is how one layer's table, its base and central's digest compare.
type Finding struct {
	Layer string `json:"layer"`
	Rows  int64  `json:"rows"`
	// Inserted, Updated and Deleted count the table's changes that no trigger noted.
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	// Missing counts central's rows that the database would not take.
	Missing int64 `json:"missing"`
	// Damaged says that the base does not add up to its own count and sum.
	Damaged bool `json:"damaged"`
	// Drift says that a unit's copy differed from central's digest in the last answer.
	Drift bool `json:"drift"`
	// Fetching says that the unit is asking central for the whole layer.
	Fetching bool `json:"fetching"`
	// Held says why the layer waits for a person.
	Held string `json:"held,omitempty"`
}

func (f Finding) unnoticed() int64 { return f.Inserted + f.Updated + f.Deleted }

// Sound reports whether the table, the base and central's digest all agree.
func (f Finding) Sound() bool {
	return f.unnoticed()+f.Missing == 0 && !f.Damaged && !f.Drift && !f.Fetching && f.Held == ""
}

// Verify reads every row of every layer, and changes nothing. Edits that are only unsent are no finding.
func (n *Node) Verify(ctx context.Context) (findings []Finding, err error) {
	err = n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		findings, err = examine(db)
		return cmp.Or(err, nodedir.ErrDryRun)
	})
	return findings, err
}

var errExamined = errors.New("the comparison is undone")

// examine compares each table with its base, and undoes what that changes. The caller must have sealed first.
func examine(db *replica.DB) ([]Finding, error) {
	layers := slices.Clone(db.Layers.Synced())
	slices.SortFunc(layers, func(a, b *ledger.Layer) int { return strings.Compare(a.Name, b.Name) })
	findings := make([]Finding, len(layers))
	err := db.Tables.Try(func() error {
		for i, ly := range layers {
			findings[i] = Finding{
				Layer:    ly.Name,
				Missing:  db.Base.Count(ly, ledger.Behind),
				Damaged:  !db.Base.Recount(ly),
				Drift:    ly.Drift,
				Fetching: ly.Stale && ly.Held == "",
				Held:     ly.Held,
			}
			ly.DistrustNotes()
		}
		r, err := orders.Seal(db, layers...)
		if err != nil {
			return err
		}
		for i, ly := range layers {
			var counts ledger.Counts
			for entries := range db.Log.LayerEntries(r.Seq, ly) {
				for _, e := range entries {
					counts.Add(e.Op(), 1)
				}
			}
			f := &findings[i]
			f.Rows = ly.Rows
			f.Inserted = counts.Inserted
			f.Updated = counts.Updated
			f.Deleted = counts.Deleted
			if ly.Held != "" {
				f.Held = ly.Held
			}
		}
		return errExamined
	})
	if errors.Is(err, errExamined) {
		err = nil
	}
	return findings, err
}

// RepairOptions are the choices for [Node.Repair].
type RepairOptions struct {
	DryRun bool
}

// Repair takes the changes that no trigger noted as edits, and has a unit ask
// central for each layer that differs. It returns what it found, with Held and
// Fetching as they are afterwards. A table that differs in most rows stays held.
func (n *Node) Repair(ctx context.Context, opts RepairOptions) (findings []Finding, err error) {
	err = n.change(ctx, func(db *replica.DB) error {
		findings, err = examine(db)
		if err != nil {
			return err
		}
		var confirmed []*ledger.Layer
		layers := make([]*ledger.Layer, len(findings))
		for i, f := range findings {
			layers[i], err = db.Layers.Find(f.Layer)
			if err != nil {
				return err
			}
			ly := layers[i]
			if f.Damaged {
				db.Base.Recount(ly)
			}
			if f.unnoticed() > 0 {
				ly.DistrustNotes()
			}
			if !db.IsCentral() && (f.Drift || f.Damaged) {
				ly.MissChanges()
			}
			// If more rows than this differ, an overwrite may have given them other keys, so the layer stays held.
			if f.unnoticed() > 0 && f.Updated+f.Deleted <= max(2, ly.Rows/2) {
				confirmed = append(confirmed, ly)
			}
		}
		if _, err := orders.Seal(db, confirmed...); err != nil {
			return err
		}
		if err := db.Tables.Mend(); err != nil {
			return err
		}
		for i, ly := range layers {
			findings[i].Held = ly.Held
			findings[i].Fetching = ly.Stale && ly.Held == ""
			findings[i].Missing = db.Base.Count(ly, ledger.Behind)
		}
		if opts.DryRun {
			return nodedir.ErrDryRun
		}
		return db.Tables.Relock()
	})
	return findings, err
}
