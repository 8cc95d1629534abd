package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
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

// Sound reports whether all three agree.
func (f Finding) Sound() bool {
	return f.unnoticed()+f.Missing == 0 && !f.Damaged && !f.Drift && !f.Fetching && f.Held == ""
}

// Verify reads every row of every layer, and changes nothing. Edits that are only unsent are no finding.
func (n *Node) Verify(ctx context.Context) (findings []Finding, err error) {
	err = n.site().Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		if _, err := l.Seal(); err != nil {
			return err
		}
		findings, err = examine(l)
		return cmp.Or(err, nodedir.ErrDryRun)
	})
	return findings, err
}

var errExamined = errors.New("the comparison is undone")

// examine leaves a sealed ledger as it finds it.
func examine(l *ledger.Ledger) ([]Finding, error) {
	layers := slices.Clone(l.Layers())
	slices.SortFunc(layers, func(a, b *ledger.Layer) int { return strings.Compare(a.Name, b.Name) })
	findings := make([]Finding, len(layers))
	err := l.Try(func() error {
		for i, ly := range layers {
			findings[i] = Finding{Layer: ly.Name, Missing: l.Behind(ly), Damaged: !l.Recount(ly), Drift: ly.Drift, Fetching: ly.Stale && ly.Held == "", Held: ly.Held}
			ly.Recheck = true
		}
		r, err := l.Seal(layers...)
		if err != nil {
			return err
		}
		for i, ly := range layers {
			var counts ledger.Counts
			for entries := range l.LayerEntries(r.Seq, ly) {
				for _, e := range entries {
					counts.Add(e.Op(), 1)
				}
			}
			f := &findings[i]
			if f.Rows, f.Inserted, f.Updated, f.Deleted = ly.Rows, counts.Inserted, counts.Updated, counts.Deleted; ly.Held != "" {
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
	err = n.change(ctx, func(l *ledger.Ledger) error {
		if findings, err = examine(l); err != nil {
			return err
		}
		var confirmed []*ledger.Layer
		layers := make([]*ledger.Layer, len(findings))
		for i, f := range findings {
			if layers[i], err = l.FindLayer(f.Layer); err != nil {
				return err
			}
			ly := layers[i]
			if f.Damaged {
				l.Recount(ly)
			}
			ly.Recheck = ly.Recheck || f.unnoticed() > 0
			ly.Stale = ly.Stale || !l.IsCentral() && (f.Drift || f.Damaged)
			// More would be rows that an overwrite has given other keys.
			if f.unnoticed() > 0 && f.Updated+f.Deleted <= max(2, ly.Rows/2) {
				confirmed = append(confirmed, ly)
			}
		}
		if _, err := l.Seal(confirmed...); err != nil {
			return err
		}
		if err := l.Mend(); err != nil {
			return err
		}
		for i, ly := range layers {
			findings[i].Held, findings[i].Fetching, findings[i].Missing = ly.Held, ly.Stale && ly.Held == "", l.Behind(ly)
		}
		if opts.DryRun {
			return nodedir.ErrDryRun
		}
		return l.Relock()
	})
	return findings, err
}
