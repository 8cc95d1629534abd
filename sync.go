// Package satchel keeps PostGIS and GeoPackage layers in step between sites that are rarely online.
//
// Open a node and a box with the package node, and call [Sync]. The packages export and importer are its two halves.
package satchel

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Visit is what one sync did.
type Visit struct {
	Imported []importer.Result `json:"imported"`
	Exported []export.Result   `json:"exported"`
	Cleared  []string          `json:"cleared"`
}

// SyncOptions narrow a visit.
type SyncOptions struct {
	// Unit limits central to one unit.
	Unit string
	// Reply has central export only if the unit is owed an answer.
	Reply bool
	// Note is as in [export.Options].
	Note string
}

// maxRounds is enough to resume an upload, send what came since, and recover from a restore.
const maxRounds = 4

// Sync imports, exports if there is anything to say, and deletes the bundles that are of no more use. If central
// answers at once, as its server does, Sync waits for the answer and takes that too.
func Sync(ctx context.Context, n *node.Node, box transport.Box, opts SyncOptions) (Visit, error) {
	d := (*nodedir.Dir)(n)
	c, err := d.Courier(ctx, box)
	if err != nil {
		return Visit{}, err
	}
	v := visit{node: n, dir: d, box: c, opts: opts}
	ctx, release, err := d.Lock(ctx)
	if err != nil {
		return v.Visit, err
	}
	defer release()
	defer v.box.Visit()()
	if err := n.History().Note(ctx, opts.Note); err != nil {
		return v.Visit, err
	}
	// On a link, the rows are done with before the first file moves.
	v.box.RowsFirst = v.box.Remote()
	err = v.rounds(ctx)
	v.box.RowsFirst = false
	if !v.box.Remote() || v.box.RowsOnly || ctx.Err() != nil || errors.Is(err, transport.ErrInterrupted) {
		return v.Visit, err
	}
	hasFiles := false
	failure := d.Do(ctx, store.Read, func(db *replica.DB) error {
		hasFiles = db.Meta.Files || db.Meta.Shelf
		return nil
	})
	v.opts.Reply = false
	if hasFiles {
		failure = v.rounds(ctx)
	}
	return v.Visit, cmp.Or(err, failure)
}

// rounds exchanges bundles once or, if central answers at once, until no answer is due.
func (v *visit) rounds(ctx context.Context) error {
	for round := 1; ; round++ {
		files := v.files
		due, err := v.exchange(ctx)
		// Central holds only so many files ready, and adds more once it hears that those have come. So the count
		// of rounds starts again while files arrive.
		if v.files > files {
			round = 1
		}
		canWait := v.box.Attended() && !v.dir.IsCentral()
		finished := round > 1 && !due || round == maxRounds
		if err != nil || !canWait || finished {
			return err
		}
		if err := v.box.Await(ctx); err != nil {
			return err
		}
	}
}

// visit is one call of Sync.
type visit struct {
	Visit
	node *node.Node
	dir  *nodedir.Dir
	box  *courier.Courier
	opts SyncOptions
	// folder is the unit's folder in a remote box. It is empty if the visit is for all units.
	folder string
	// files counts the attachments that have arrived.
	files int
}

// exchange imports, exports and clears once. It reports whether an answer from central is due.
func (v *visit) exchange(ctx context.Context) (due bool, err error) {
	imported, importErr := importer.Run(ctx, v.node, v.box, importer.Options{Unit: v.opts.Unit, Once: true})
	stuck := false
	for _, r := range imported {
		due = due || r.Outcome == importer.Outdated
		v.files += r.Files
		// While an answer has to wait, sending the same edits again earns only another.
		stuck = stuck || r.Outcome == importer.Postponed && len(v.Exported) > 0
		if !slices.ContainsFunc(v.Imported, func(o importer.Result) bool { return o.File == r.File && o.Outcome == r.Outcome }) {
			v.Imported = append(v.Imported, r)
		}
	}
	owed, err := v.selectUnit(ctx)
	if err != nil || errors.Is(importErr, transport.ErrInterrupted) {
		return false, cmp.Or(importErr, err)
	}
	// Clearing comes first, since the drive may be full.
	if err := v.clearTaken(ctx, imported); err != nil || v.opts.Reply && !owed || stuck {
		return false, cmp.Or(importErr, err)
	}
	// The edits here must leave even if nothing can come in.
	exported, err := export.Run(ctx, v.node, v.box, export.Options{Unit: v.opts.Unit, IfNeeded: true})
	for _, r := range exported {
		due = due || !r.Waiting && r.Revisions+r.Files > 0
		if !slices.ContainsFunc(v.Exported, func(o export.Result) bool { return o.File == r.File }) {
			v.Exported = append(v.Exported, r)
		}
	}
	if err != nil {
		return false, cmp.Or(importErr, err)
	}
	return due, errors.Join(importErr, v.clearOwn(ctx, exported))
}

// selectUnit sets the folder that the visit keeps to. It reports whether the unit that central is limited to is
// owed an answer; with no such limit that is always so.
func (v *visit) selectUnit(ctx context.Context) (owed bool, err error) {
	v.folder = v.dir.Outward("").Unit
	if v.opts.Unit == "" || !v.dir.IsCentral() {
		return true, nil
	}
	err = v.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		p, err := db.Peers.Find(v.opts.Unit)
		if err == nil {
			v.folder = p.Name
			owed = p.Owed
		}
		return err
	})
	return owed, err
}
