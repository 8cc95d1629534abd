package importer

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// arrival is a bundle in the box that is addressed to this node.
type arrival struct {
	courier.Bundle
	label wire.Label
}

const otherNetwork = "it belongs to another network, "

// findArrivals reads the labels, and returns the node's bundles in the order to take them, with the results of
// those that cannot be taken.
func (r *run) findArrivals(ctx context.Context, opts Options) (arrivals []arrival, results []Result, err error) {
	var only wire.Peer
	err = r.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		if opts.Unit == "" {
			return nil
		}
		if !db.IsCentral() {
			return errors.New("only central hears from several units; leave out --unit")
		}
		p, err := db.Peers.Find(opts.Unit)
		if err == nil {
			only = p.Peer
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	me := r.dir.Keys().Chain
	out := r.dir.Outward(only.Name)
	bundles, err := r.box.Bundles(ctx, out.Unit)
	if err != nil {
		return nil, nil, boxFailure{err}
	}
	var ours, foreign int
	for _, b := range bundles {
		// On a link, missing parts are an upload under way.
		if r.box.Remote() && (layout.RouteOf(b.Name).Way == out.Way || !b.Whole()) {
			continue
		}
		if !r.box.CarriesFiles() && layout.HoldsFiles(b.Name) {
			r.filesDeferred = r.box.RowsFirst
			continue
		}
		label, err := r.box.Label(ctx, b)
		if err == nil && label.Keys.Network() == me.Network() {
			ours++
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// It has gone since the box was listed.
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil && r.box.Remote() && !errors.Is(err, wire.ErrInvalid):
			return nil, nil, boxFailure{err}
		case err != nil && !b.Whole():
			if strings.Contains(b.File(), layout.Stem("", me.Owner().Name)) {
				results = append(results, incomplete(b, err))
			}
		case err != nil:
			results = append(results, Result{
				File:    b.Name,
				Outcome: Refused,
				Reason:  err.Error(),
				Damaged: errors.Is(err, wire.ErrDamaged),
			})
		case label.Keys.Network() != me.Network() && !slices.Contains(r.named, b.Name):
			foreign++
		case label.Keys.Network() != me.Network():
			results = append(results, Result{
				File:    b.Name,
				Outcome: Refused,
				Reason:  otherNetwork + label.Keys.Network(),
			})
		// If only one of the two matches, the label may be damaged, and the signature will tell.
		case label.To.ID != me.Owner().ID && label.To.Name != me.Owner().Name:
		case only.ID != 0 && label.Keys.Owner().ID != only.ID:
		case !b.MayBeWhole():
			results = append(results, incomplete(b, err))
		default:
			arrivals = append(arrivals, arrival{Bundle: b, label: label})
		}
	}
	// Networks may share a box, but this can also be the wrong stick.
	if foreign > 0 && ours == 0 && (!opts.Once || !r.dir.Spool().Told(otherNetwork+r.box.Name+r.box.URL)) {
		slog.WarnContext(ctx, "every bundle in the box belongs to another network", "bundles", foreign)
	}
	// Central answers the bundle that it took last. A unit needs only the newest.
	slices.SortStableFunc(arrivals, earlier)
	if !r.dir.IsCentral() {
		slices.Reverse(arrivals)
	}
	// Rows never wait for files.
	files := slices.DeleteFunc(slices.Clone(arrivals), func(a arrival) bool { return !a.label.Files })
	return append(slices.DeleteFunc(arrivals, func(a arrival) bool { return a.label.Files }), files...), results, nil
}

func incomplete(b courier.Bundle, failure error) Result {
	return Result{File: b.Name, Outcome: Postponed, Reason: b.Lack(failure)}
}

// earlier orders bundles by sender and serial number, with those of admin units first.
func earlier(a, b arrival) int {
	// An admin unit's bundle may be what makes another's sender known.
	aIsAdmin := a.label.Keys.Admin()
	bIsAdmin := b.label.Keys.Admin()
	if aIsAdmin && !bIsAdmin {
		return -1
	}
	if bIsAdmin && !aIsAdmin {
		return 1
	}
	return cmp.Or(
		cmp.Compare(a.label.Keys.Owner().Name, b.label.Keys.Owner().Name),
		cmp.Compare(a.label.Serial, b.label.Serial),
	)
}
