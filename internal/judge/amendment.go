package judge

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// Amendment is a set of edits that satchel makes because a person asked, as in a resolution or a revert. They are
// judged like anyone's, and become part of the open revision.
type Amendment struct {
	db   *replica.DB
	rows *ledger.Set[amended]
	// sightOf returns what the person had seen when asking for the rows with that label.
	sightOf func(label string) Sight
	// rivals holds those of each revision whose conflicts have been overruled.
	rivals map[string]rivals
	// overruled finds the shapes that have been contested in this amendment.
	overruled *shapeIndex
	// Revived counts the deleted rows that were brought back because a row refers to them.
	Revived int
}

// amended is the row that is wanted, or nil for a delete, with a label that names what asked for it.
type amended struct {
	row   wire.Row
	label string
	// unnamed says that only [Amendment.undo] has set it.
	unnamed bool
}

var amendedCodec = ledger.Codec[amended]{
	Encode: func(a amended) state.Tuple {
		return state.Tuple{Nums: []uint64{state.Flag(a.unnamed)}, Rows: []wire.Row{a.row, {wire.TextValue(a.label)}}}
	},
	Decode: func(t state.Tuple) amended {
		return amended{row: t.Rows[0], label: t.Rows[1][0].Data, unnamed: t.Nums[0] != 0}
	},
}

// NewAmendment returns an empty amendment. Fill it with [Amendment.Put], and then call [Amendment.Make].
func NewAmendment(db *replica.DB, sightOf func(label string) Sight) *Amendment {
	return &Amendment{
		db:      db,
		rows:    ledger.NewSet(db.Layers, amendedCodec),
		sightOf: sightOf,
		rivals:  map[string]rivals{},
	}
}

func (a *Amendment) label(c Case) string {
	t, _ := a.rows.Get(c.Layer, c.ID)
	return t.label
}

// Row returns a row as amended so far, or nil.
func (a *Amendment) Row(ly *ledger.Layer, id string) wire.Row {
	if t, ok := a.rows.Get(ly, id); ok {
		return t.row
	}
	return a.db.Base.Get(ly, id).Row
}

// AsShown is [Amendment.Row] without what has only been undone for the sake of a neighbour, which a person has asked for too.
func (a *Amendment) AsShown(ly *ledger.Layer, id string) wire.Row {
	if t, ok := a.rows.Get(ly, id); ok && !t.unnamed {
		return t.row
	}
	return a.db.Base.Get(ly, id).Row
}

// Put sets a row, or with nil deletes it. label names what asked for it.
func (a *Amendment) Put(ly *ledger.Layer, id string, row wire.Row, label string) {
	// A dropped column is in no table, so it takes no part.
	row = slices.Clone(row)
	present := a.db.Base.Get(ly, id).Row
	for i := range row {
		if ly.Columns[i].Dropped && present != nil {
			row[i] = present[i]
		} else if ly.Columns[i].Dropped {
			row[i] = ly.Columns[i].Blank()
		}
	}
	if row != nil && ly.Mode == policy.Backup && !a.db.IsCentral() && row[ly.Owner].Data == "" {
		row[ly.Owner] = wire.TextValue(a.db.Meta.Node.Name)
	}
	// A copy that a resolution adds may be the layer's first row with a birth id.
	if ly.Numbered && row != nil && row[ly.Key[0]].Kind == wire.Birth {
		ly.NoteBirth()
	}
	a.rows.Put(ly, id, amended{row: row, label: label})
}

// undo is [Amendment.Put] for a row that nobody has named. Its delete takes no other row along, and if it comes back, so
// do the rows that were deleted with it.
func (a *Amendment) undo(ly *ledger.Layer, id string, row wire.Row, label string) {
	revives := row != nil && a.Row(ly, id) == nil
	earlier, amended := a.rows.Get(ly, id)
	a.Put(ly, id, row, label)
	t, _ := a.rows.Get(ly, id)
	t.unnamed = !amended || earlier.unnamed
	a.rows.Put(ly, id, t)
	if !revives {
		return
	}
	deleted := a.db.Base.Get(ly, id).Seq
	for _, k := range ly.Inbound {
		for entries := range a.db.Log.LayerEntries(deleted, k.Child) {
			for _, e := range entries {
				if e.Op() == wire.Delete && k.Refers(e.Before) == k.Offers(row) && k.Offers(row) != "" && a.Row(k.Child, e.ID) == nil {
					a.undo(k.Child, e.ID, e.Before, label)
				}
			}
		}
	}
}

// reviveParents brings back the deleted rows that row refers to and before did not, and their own parents in turn.
func (a *Amendment) reviveParents(ly *ledger.Layer, before, row wire.Row, label string) {
	for _, k := range a.db.Layers.Outbound(ly) {
		id := k.Refers(row)
		_, alreadyAmended := a.rows.Get(k.Parent, id)
		if id == "" || alreadyAmended || !k.ToKey() || id == k.Refers(before) {
			continue
		}
		if last := a.db.Base.Get(k.Parent, id).Last; last != nil && !slices.Contains(last, wire.Value{}) {
			a.Put(k.Parent, id, last, label)
			a.Revived++
			a.reviveParents(k.Parent, nil, last, label)
		}
	}
}

// Make writes the amendment. It returns the label and the cause of each edit
// that did not go in; the others did.
func (a *Amendment) Make() (rejected iter.Seq2[string, wire.Cause], err error) {
	cases, err := a.submit()
	if err != nil {
		return nil, err
	}
	return func(yield func(string, wire.Cause) bool) {
		for c := range cases {
			if !yield(a.label(c), c.Cause) {
				return
			}
		}
	}, nil
}

// submit is [Amendment.Make] with the whole of each case.
func (a *Amendment) submit() (rejected iter.Seq[Case], err error) {
	db := a.db
	for ly, items := range a.rows.All() {
		db.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			a.reviveParents(ly, db.Base.Get(ly, it.ID).Row, it.Value.row, it.Value.label)
		}
	}
	docket := New(db, db.NewDraft(), ordered(db, func(edit Case, ly *ledger.Layer, id string) bool {
		t, _ := a.rows.Get(edit.Layer, edit.ID)
		return !t.unnamed && a.sightOf(t.label)(edit, ly, id)
	}))
	for ly, items := range a.rows.All() {
		db.Base.Prefetch(ly, ledger.IDs(items))
		var edits []wire.Change
		for _, it := range items {
			if before := db.Base.Get(ly, it.ID).Row; !ly.Same(before, it.Value.row) {
				edits = append(edits, policy.Edit(&ly.Layer, before, it.Value.row))
			}
		}
		if err := docket.Add(ly, edits); err != nil {
			return nil, err
		}
	}
	if err := docket.Commit(); err != nil {
		return nil, err
	}
	return docket.rejections(), db.Numbering.Advance()
}

// makeTheRest is [Amendment.Make], except that it writes the edits which are only tied to a refused one. It leaves that one's row as
// it is, after showing it to onRefused, whose error ends it.
func (a *Amendment) makeTheRest(onRefused func(Case) error) error {
	for again := true; again; {
		rejected, err := a.submit()
		if err != nil {
			return err
		}
		again = false
		for c := range rejected {
			present := a.db.Base.Get(c.Layer, c.ID).Row
			if c.Cause.Code == reason.Tied || c.Layer.Same(a.Row(c.Layer, c.ID), present) {
				continue
			}
			if err := onRefused(c); err != nil {
				return err
			}
			a.rows.Put(c.Layer, c.ID, amended{row: present})
			again = true
		}
	}
	return nil
}
