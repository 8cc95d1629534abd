package orders

import (
	"errors"
	"fmt"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Seal turns what editors have saved into the next revision, and returns it. A layer whose changes look
// like an accident is held, unless it is among those confirmed.
//
// At central or an admin unit, a table may have gained a column, a foreign key or a style. Seal first orders
// that change for the whole network.
func Seal(db *replica.DB, confirmed ...*ledger.Layer) (ledger.Revision, error) {
	tables.RecallImports(db.Tables)
	if err := db.Tables.Prepare(); err != nil {
		return ledger.Revision{}, err
	}
	return seal(db, tables.Decision{Confirmed: confirmed})
}

// SealWithRemark is [Seal] with a person's words. They go with the edits that it seals or, if there are none, with those
// that an earlier run has sealed and not sent. Failing both they make a revision of their own.
func SealWithRemark(db *replica.DB, remark string) error {
	if len(remark) > wire.MaxRemark {
		return fmt.Errorf("the note has %d bytes, and the limit is %d; shorten it", len(remark), wire.MaxRemark)
	}
	sealed, err := Seal(db)
	if err != nil {
		return err
	}
	last := db.Log.Get(db.Meta.Head.Seq)
	isNew := last != nil && last.Position == sealed.Position
	unsent := last != nil && !db.IsCentral() && last.Seq > max(db.Meta.Acked, db.Peers.Get(wire.CentralID).Sent.Head.Seq)
	if isNew || unsent && last.Remark == "" && last.Order == nil {
		db.Log.RemarkOnLast(remark)
		return nil
	}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Log.Remark(remark)
	db.Log.End(true)
	return nil
}

// Reseal seals again in the same transaction, after definitions have changed. Layers that are held stay held.
func Reseal(db *replica.DB) (ledger.Revision, error) { return seal(db, tables.Decision{}) }

// Confirm releases a held layer by taking its changes as edits. Call [Seal] first.
func Confirm(db *replica.DB, ly *ledger.Layer) error {
	if ly.Apart {
		ly.Release()
		return judge.PayOwedShapes(db, ly)
	}
	if err := db.Tables.Rules.RestoreKey(ly, true); err != nil {
		return err
	}
	_, err := Seal(db, ly)
	return err
}

// Revive releases a held layer by bringing back its deleted rows. Its other changes are sealed as edits. Call
// [Seal] first.
func Revive(db *replica.DB, ly *ledger.Layer) error {
	ly.Release()
	db.Tables.ReleaseDependents()
	if _, err := seal(db, tables.Decision{Confirmed: []*ledger.Layer{ly}, Revives: ly}); err != nil {
		return err
	}
	if err := db.Tables.Mend(); err != nil {
		return err
	}
	return db.Numbering.Advance()
}

// Discard releases a held layer by undoing its unsealed edits, and the edits in other layers that depend on them.
// Call [Seal] first.
func Discard(db *replica.DB, ly *ledger.Layer) error {
	db.Tables.ReleaseDependents()
	if _, err := seal(db, tables.Decision{Discards: ly}); err != nil {
		return err
	}
	if err := db.Tables.Rules.RestoreKey(ly, false); err != nil {
		return err
	}
	return db.Tables.PutBack(ly)
}

func seal(db *replica.DB, decided tables.Decision) (ledger.Revision, error) {
	if err := orderRelations(db); err != nil {
		return ledger.Revision{}, err
	}
	for {
		r, growths, err := sealAndRejoin(db, decided)
		if tables.Hold(err) {
			continue
		}
		if err != nil {
			return r, err
		}
		if growths == nil {
			return r, judge.PayOwedShapes(db, nil)
		}
		for _, growth := range growths {
			err := orderGrowth(db, growth)
			if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
				growth.Layer.HoldEdits(unfit.Reason, 0, false)
			} else if err != nil {
				return r, err
			}
		}
	}
}

// sealAndRejoin undoes the seal if the neighbours of a late save cannot be made to fit it.
func sealAndRejoin(db *replica.DB, decided tables.Decision) (r ledger.Revision, growths []tables.Growth, err error) {
	attempt := func() (err error) {
		if r, growths, err = db.Tables.Seal(decided); err != nil || growths != nil {
			return err
		}
		if err := judge.RejoinNeighbours(db, &r, decided.Confirmed); err != nil {
			return err
		}
		_, err = judge.RecordReplaced(db, &r)
		return err
	}
	if !db.IsCentral() || !tables.MayHaveLateSaves(db.Tables) {
		err = attempt()
	} else {
		err = db.Tables.Try(attempt)
	}
	return r, growths, err
}

// orderRelations orders the new relations of the QGIS projects that are stored in the database. One that is
// refused holds no layer.
func orderRelations(db *replica.DB) error {
	found, err := db.Tables.NewRelations()
	if err != nil {
		return err
	}
	for _, growth := range found {
		if err := orderGrowth(db, growth); err != nil && !errors.As(err, new(*store.UnfitError)) {
			return err
		}
	}
	return nil
}
