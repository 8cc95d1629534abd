package central

import (
	"errors"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// verdict is central's judging of one revision of a unit.
type verdict struct {
	db       *replica.DB
	unit     *peers.Peer
	revision *wire.Revision
	head     wire.Head
	splices  *unsplicer
	result   *protocol.Report
	// restartMayMend says that the revision is to wait for a restart if its rows do not match their layers.
	restartMayMend bool
}

// errNeedsRestart puts off a revision until its unit has had a restart. The unit then sends it again, with whole
// geometries and with its numbers explained.
var errNeedsRestart = errors.New("the revision builds on something that central does not have")

// judgeRevision reads the sections of the revision, in the order in which unit/revisions.go writes them, and gives
// its edits to a [judge.Docket]. It makes a central revision even if no row changes, since that revision is the
// verdict which answer.go reports to the unit.
func (v verdict) judgeRevision(in *protocol.Stream) error {
	db := v.db
	if err := db.Parts.Update(v.unit); err != nil {
		return err
	}
	db.Log.Begin(v.unit.ID, v.revision.Position)
	db.Log.Credit(v.revision)
	if v.revision.Parked {
		db.Log.Park()
	}
	submission := judge.Sent(db, v.unit, v.revision, v.head)
	protocol.Each(in, func(moves *wire.Moves) error {
		db.Moves.TakeMoves(moves, submission.Vantage())
		return nil
	})
	if v.revision.Order != nil {
		return v.obey()
	}
	docket := judge.New(db, db.NewDraft(), submission)
	protocol.Each(in, func(meanings *wire.Meanings) error {
		docket.TakeMeanings(meanings)
		return nil
	})
	protocol.Each(in, func(replaced *wire.Replaced) error {
		db.Log.TakeReplaced(replaced)
		return nil
	})
	db.Progress.Start("merging the edits of "+v.unit.Name, 0)
	protocol.Each(in, func(b *wire.Block) error { return v.takeBlock(b, docket) })
	if in.Failure() == nil && !v.splices.lastChance && docket.NeedsMeanings() {
		return errNeedsRestart
	}
	docket.AddUndone()
	shapes := &shapeChoices{verdict: v, choices: map[string]string{}}
	protocol.Each(in, func(sent *wire.Conflict) error { return v.takeConflict(sent, docket, shapes) })
	if err := in.Failure(); err != nil {
		return err
	}
	shapes.settle(docket)
	if err := docket.Commit(); err != nil {
		return err
	}
	v.result.Conflicts += docket.RecordConflicts(v.record)
	done := db.Log.End(true).Counts
	v.result.Revisions++
	v.result.Inserted += done.Inserted
	v.result.Updated += done.Updated
	v.result.Deleted += done.Deleted
	return in.Failure()
}

// maxCellsPerBatch bounds the cells of the edits that are widened to their layer's columns at one time.
const maxCellsPerBatch = 1 << 17

// takeBlock checks a block of edits against its layer, rebuilds its spliced geometries, and adds it to the docket.
func (v verdict) takeBlock(b *wire.Block, docket *judge.Docket) error {
	db := v.db
	// A layer that a restore took from central is held at the unit, with its rows.
	ly := db.Layers.Get(b.Layer)
	if ly == nil {
		return nil
	}
	// Narrow rows are widened, which must not multiply a block's memory.
	for changes := range slices.Chunk(b.Changes, max(1, maxCellsPerBatch/len(ly.Columns))) {
		changes = slices.Clone(changes)
		unclear := map[int]wire.Cause{}
		for i := range changes {
			v.dropLostColumns(ly, &changes[i].New, &changes[i].Old)
			v.dropLostReferences(ly, changes[i].Old)
			if cause := v.dropLostReferences(ly, changes[i].New); !cause.IsZero() {
				unclear[i] = cause
			}
		}
		if _, err := protocol.Conform(db, &wire.Block{Layer: ly.ID, Changes: changes}); err != nil {
			return err
		}
		if err := v.splices.batches(ly, changes, docket.Add); err != nil {
			return err
		}
		for i, cause := range unclear {
			docket.Reject(ly, ly.Identity(changes[i].New), cause)
		}
	}
	return nil
}

// dropLostColumns cuts from rows the cells of columns that central has lost in a restore. A unit still sends those in
// a layer that it has given up, since it is no longer told of that layer's columns. Its table keeps them.
func (v verdict) dropLostColumns(ly *ledger.Layer, rows ...*wire.Row) {
	if !slices.ContainsFunc(v.head.Layers, ly.Diverges) {
		return
	}
	width := len(ly.Columns)
	for ly.Columns[width-1].Tag != 0 && width > 1 {
		width--
	}
	for _, row := range rows {
		*row = (*row)[:min(len(*row), width)]
	}
}

// dropLostReferences gives plain numbers to the cells of a row that hold birth ids, in columns that a restored central
// no longer knows for references. A unit still sends those in a layer that it has given up. It returns the cause for
// which the edit must be rejected, if central does not know a row that it means.
func (v verdict) dropLostReferences(ly *ledger.Layer, row wire.Row) (cause wire.Cause) {
	if v.restartMayMend || v.db.Meta.Restores == 0 {
		return cause
	}
	for i, cell := range row[:min(len(row), len(ly.Columns))] {
		if cell.Kind != wire.Birth || ly.Columns[i].Numbers != 0 {
			continue
		}
		var known []int64
		for _, parent := range v.db.Layers.Synced() {
			if n := v.db.Numbers.Lookup(parent, cell); n.Final {
				known = append(known, n.Key)
			}
		}
		if len(known) == 1 {
			row[i] = wire.IntValue(known[0])
			continue
		}
		row[i] = wire.IntValue(cell.Num)
		cause = reason.New(reason.Reissued, ly.Columns[i].Name, strconv.FormatInt(cell.Num, 10), "the layer that it refers to")
	}
	return cause
}

// obey carries out a revision that holds an order, and nothing else.
func (v verdict) obey() error {
	db := v.db
	if err := orders.Obey(db, *v.revision.Order, v.unit); err != nil {
		return err
	}
	r := db.Log.End(true)
	if r.Refused != "" {
		v.result.Declined = append(v.result.Declined, r.Refused)
	} else {
		v.result.Orders = append(v.result.Orders, r.Note)
	}
	v.result.Revisions++
	if _, err := orders.Reseal(db); err != nil {
		return err
	}
	return db.Tables.Restyle()
}
