// Package importer applies the bundles in a box to a node. Central judges the
// units' edits; a unit takes central's rows and replays its own edits on top.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/query"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Options change what [Run] does. The zero value applies every bundle for the node.
type Options struct {
	// Unit limits central to one unit's bundles.
	Unit string
	// DryRun reports what each bundle would do on its own, and changes nothing.
	DryRun bool
	// Once leaves out a refusal that an earlier run with Once has reported.
	Once bool
}

// Outcome is what became of a bundle.
type Outcome string

// The outcomes. Only an applied bundle changes a row.
const (
	Applied Outcome = "applied"
	// Repeat is a bundle that was imported before.
	Repeat Outcome = "repeat"
	// Outdated is an answer to a state that the unit is not in.
	Outdated Outcome = "outdated"
	// Postponed is a good bundle that has to wait for a later run.
	Postponed Outcome = "postponed"
	// Refused is a bundle that is forged or damaged beyond repair, or a foreign one that was asked for by name.
	Refused Outcome = "refused"
)

// Result describes one bundle that was meant for the node, or may have been.
type Result struct {
	File    string  `json:"file"`
	From    string  `json:"from,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it was not applied.
	Reason string `json:"reason,omitempty"`
	// Damaged says that no node will ever take the file.
	Damaged bool `json:"damaged,omitempty"`
	// Repaired, unless it is empty, says that the file was damaged and how it was mended.
	Repaired string `json:"repaired,omitempty"`
	// InUse says that it is postponed only until other programs have closed the GeoPackage.
	InUse bool `json:"in_use,omitempty"`
	// Revisions counts the unit's revisions that were judged or acknowledged.
	Revisions int `json:"revisions"`
	// Loaded counts the rows of snapshots.
	Loaded     int64 `json:"loaded"`
	Inserted   int64 `json:"inserted"`
	Updated    int64 `json:"updated"`
	Deleted    int64 `json:"deleted"`
	Renumbered int   `json:"renumbered"`
	// Removed counts the rows that left the unit's area, and live on at central.
	Removed int64 `json:"removed"`
	// Orders lists the changes that an admin unit made to the set-up; Declined,
	// why central did not make others.
	Orders   []string `json:"orders,omitempty"`
	Declined []string `json:"declined,omitempty"`
	// Queries has the ids of those that the bundle asks, or answers.
	Queries []string `json:"queries,omitempty"`
	// Conflicts counts the new ones.
	Conflicts int `json:"conflicts"`
	// Files counts the attachments that were new, or the published files that got new pieces.
	Files int `json:"files,omitempty"`
}

var outcomes = map[protocol.Outcome]Outcome{protocol.Applied: Applied, protocol.Repeat: Repeat, protocol.Outdated: Outdated}

func resultOf(label wire.Label, r protocol.Report) Result {
	return Result{
		From:       label.Keys.Owner().Name,
		Outcome:    outcomes[r.Outcome],
		Reason:     r.Reason,
		Revisions:  r.Revisions,
		Renumbered: r.Renumbered,
		Conflicts:  r.Conflicts,
		Loaded:     r.Loaded,
		Inserted:   r.Inserted,
		Updated:    r.Updated,
		Deleted:    r.Deleted,
		Removed:    r.Removed,
		Orders:     r.Orders,
		Declined:   r.Declined,
		Queries:    r.Queries,
	}
}

// Run applies the bundles that are meant for the node, each in one transaction,
// and deletes nothing. A bad bundle is a result, not an error, and does not stop
// the others. Nor does one that fails for another reason: it is named in the error.
func Run(ctx context.Context, n *node.Node, box transport.Box, opts Options) (results []Result, err error) {
	return runOn(ctx, n, box, opts, nil)
}

func runOn(ctx context.Context, n *node.Node, box transport.Box, opts Options, named []string) (results []Result, err error) {
	d := (*nodedir.Dir)(n)
	c, err := d.Courier(ctx, box)
	if err != nil {
		return nil, err
	}
	r := run{dir: d, box: c, dry: opts.DryRun, named: named}
	ctx, release, err := d.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer r.box.Visit()()
	arrivals, results, err := r.findArrivals(ctx, opts)
	if err == nil {
		var taken []Result
		taken, err = r.takeAll(ctx, arrivals)
		results = append(results, taken...)
	}
	if r.tend && !r.dry && ctx.Err() == nil {
		err = cmp.Or(err, publish.Tend(ctx, d))
	}
	empty := results == nil && opts.Unit == "" && !r.filesDeferred
	if opts.Once {
		results = slices.DeleteFunc(results, func(r Result) bool { return r.Outcome == Refused && d.Spool().Told(r.File+r.Reason) })
		if len(results) == 0 {
			results = nil
		}
	}
	r.recordLastError(results, empty, err)
	return results, err
}

// run is one call of Run.
type run struct {
	dir *nodedir.Dir
	box *courier.Courier
	dry bool
	// named has the paths that a person gave.
	named []string
	// filesDeferred says that bundles of files were left for later.
	filesDeferred bool
	// tend says that published files, or the unit's own project, may have to be written.
	tend bool
}

// boxFailure is a fault of the box or the link, which says nothing about the node or the bundle.
type boxFailure struct{ error }

func (f boxFailure) Unwrap() error { return f.error }

// takeAll takes the bundles in order. It goes on after a failure, unless the box or the node is at fault.
func (r *run) takeAll(ctx context.Context, arrivals []arrival) (results []Result, err error) {
	var last error
	// early holds answers that may build on one that is still to be taken, newest first.
	var early []arrival
	var overBudget []arrival
	for len(arrivals) > 0 {
		a := arrivals[0]
		arrivals = arrivals[1:]
		if a.label.Files && !r.spendBudget(a) {
			overBudget = append(overBudget, a)
			continue
		}
		result, failure := r.take(ctx, a)
		_, cut := errors.AsType[boxFailure](failure)
		switch {
		case failure == nil:
			results = append(results, result)
			if result.Outcome == Outdated && !r.dry && !a.label.Files {
				early = append(early, a)
			} else if result.Outcome == Applied && early != nil && !a.label.Files {
				results = slices.DeleteFunc(results, func(r Result) bool { return r.Outcome == Outdated })
				arrivals = append(early, arrivals...)
				early = nil
			}
		case cut && errors.Is(failure, fs.ErrNotExist):
			// Its sender has replaced it meanwhile.
		case ctx.Err() != nil:
			return results, ctx.Err()
		case cut:
			return results, errors.Join(err, failure)
		case last != nil && last.Error() == failure.Error() && result.From == "":
			// The fault is the node's, and every bundle would meet it.
			return results, err
		default:
			last = failure
			err = errors.Join(err, fmt.Errorf("%s: %w", a.Name, failure))
		}
	}
	if failure := r.fetchAhead(ctx, overBudget); failure != nil {
		return results, errors.Join(err, failure)
	}
	return results, err
}

// take checks a bundle while copying it to the spool, and applies that copy,
// which no carrier can change between the check and the reading.
func (r *run) take(ctx context.Context, a arrival) (result Result, err error) {
	file, remove, err := r.dir.Spool().File()
	if err != nil {
		return result, err
	}
	defer remove()
	v := courier.Verified{Size: a.Size}
	if v.Label, v.Sum, err = r.verify(ctx, a, file); err != nil {
		v, err = r.box.Mend(ctx, a.Bundle, file, err)
	}
	if !a.Whole() && errors.Is(err, wire.ErrInvalid) {
		return incomplete(a.Bundle, err), nil
	}
	if err == nil {
		progress.Taking(ctx, a.Name)
		defer progress.Taking(ctx, "")
		// A bundle that the node cannot decrypt goes on to the check of its sender, which gives a better reason.
		var layers []wire.LayerID
		layers, err = wire.Measure(io.NewSectionReader(file, 0, v.Size), r.dir.Keys().Decrypters())
		ctx = store.Touching(ctx, r.reach(layers, v.Size))
		if errors.Is(err, wire.ErrNoKey) {
			err = nil
		}
	}
	if err == nil && v.Label.Files {
		result, err = r.takeFiles(ctx, io.NewSectionReader(file, 0, 1<<62), v.Label)
	} else if err == nil {
		result, err = r.takeRows(ctx, a.Name, file, v.Label, v.Sum)
	}
	if c, ok := errors.AsType[protocol.ClaimError](err); ok && !r.dry {
		failure := r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
			db.Peers.PutClaim(c.Claim)
			return nil
		})
		err = cmp.Or(failure, err)
	}
	switch {
	case errors.Is(err, wire.ErrInvalid) || errors.Is(err, judge.ErrImpossible):
		result = Result{From: result.From, Outcome: Refused, Reason: err.Error(), Damaged: errors.Is(err, wire.ErrDamaged)}
		err = nil
	case errors.Is(err, store.ErrInUse):
		result = Result{From: result.From, Outcome: Postponed, Reason: store.ErrInUse.Error(), InUse: true}
		err = nil
	case errors.As(err, new(*tables.PostponedError)):
		result = Result{From: result.From, Outcome: Postponed, Reason: err.Error()}
		err = nil
	}
	result.File, result.Repaired = a.Name, v.Repair
	return result, err
}

// reach says which layers a bundle with rows of some will change. An answer often repeats rows that the unit has, and if it
// is small, to try it costs less than to keep editors out for nothing.
func (r *run) reach(layers []wire.LayerID, size int64) store.Reach {
	const small = 16 << 10
	if r.dir.IsCentral() || size > small {
		return store.Reach{Likely: layers}
	}
	return store.Reach{Possible: layers}
}

// takeRows applies a verified bundle of rows, in one transaction.
func (r *run) takeRows(ctx context.Context, name string, file io.ReaderAt, label wire.Label, sum [32]byte) (result Result, err error) {
	var awaitsCommit, unfinished bool
	if r.dry {
		ctx = store.Rehearsal(ctx)
	}
	err = r.dir.Do(ctx, store.Write, func(db *replica.DB) error {
		if r.dry {
			db.Tables.SkipBackups()
		}
		var watch *ledger.Watch
		origin := changes.Origin{Bundle: name, From: label.Keys.Owner().Name}
		observe := changes.ObserverOf(ctx)
		if r.dry && observe != nil {
			// What editors have saved here is not the bundle's doing.
			if _, err := orders.Seal(db); err != nil {
				return err
			}
			watch, origin.Head = db.Watch(), db.Meta.Head.Seq
		}
		var report protocol.Report
		verified := protocol.Verified{Content: io.NewSectionReader(file, 0, 1<<62), Label: label, Sum: sum}
		err := protocol.Admit(db, r.dir.Recipient(), verified, &report)
		result = resultOf(label, report)
		awaitsCommit = db.Tables.Rules.AwaitsCommit()
		r.tend = r.tend || err == nil && publish.Due(r.dir, db)
		unfinished = !db.IsCentral() && (report.Queries != nil || db.Queries.Waiting(db.Meta.Node.ID) != nil)
		if err == nil && watch != nil {
			err = observe(db.Ledger, origin, changes.Watched(db.Ledger, watch))
		}
		if err != nil || !r.dry {
			return err
		}
		return nodedir.ErrDryRun
	})
	if err == nil && awaitsCommit && !r.dry {
		err = r.dir.Do(ctx, store.Write, takeRefusedRows)
	}
	if err == nil && unfinished && !r.dry {
		err = query.Finish(ctx, r.dir)
	}
	return result, err
}

// takeRefusedRows writes the rows that a table could not take in the transaction that changed its types.
func takeRefusedRows(db *replica.DB) error {
	if _, err := orders.Seal(db); err != nil {
		return err
	}
	if err := db.Tables.Rules.Tighten(); err != nil {
		return err
	}
	return db.Tables.Mend()
}
