package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// SnapshotOptions say what a snapshot holds. The zero value takes every layer as it is now.
type SnapshotOptions struct {
	// AsOf is a moment at central. A day counts to its end.
	AsOf   string
	Layers []string
}

// Snapshot says what [History.Snapshot] has written.
type Snapshot struct {
	File     string `json:"file"`
	Revision uint64 `json:"revision"`
	// Since is when the tables had come to be so.
	Since  time.Time       `json:"since"`
	Layers []SnapshotLayer `json:"layers"`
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
	if !changes.IsRevision(opts.AsOf) {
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
	at := changes.After(s.Revision)
	if o.AsOf != "" {
		if at, err = changes.Find(db.Ledger, o.AsOf, changes.End); err != nil {
			return s, err
		}
	}
	if s.Revision = at.Seq; at.Reach() > at.Seq {
		s.Notes = append(s.Notes, fmt.Sprintf("it also has the direct edits of revision %d that were saved by then; "+
			"a feature that this saved again later is as it was before both", at.Reach()))
	}
	s.Since = moment(at.Since(db.Ledger))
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
	written, err := changes.Snapshot(ctx, db.Ledger, path, at, defs)
	for _, w := range written {
		s.Layers = append(s.Layers, SnapshotLayer{Name: w.Name, Rows: w.Rows})
		if w.Foreign > 0 {
			s.Notes = append(s.Notes, fmt.Sprintf("%s of %s have another coordinate system than their layer, which the file cannot say; "+
				"they are converted to within 10 m, or have an empty shape where satchel cannot convert them",
				spelling.Count(w.Foreign, "row"), w.Name))
		}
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
