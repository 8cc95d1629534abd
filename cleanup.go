package satchel

import (
	"context"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// clearTaken deletes the bundles that this node has consumed. In a remote box
// it deletes damaged ones too, since their senders do not read them back.
func (v *visit) clearTaken(ctx context.Context, imported []importer.Result) error {
	taken := map[string]bool{}
	for _, r := range imported {
		consumed := r.Outcome != importer.Refused && r.Outcome != importer.Postponed
		damagedOnLink := r.Damaged && v.box.Remote() && layout.RouteOf(r.File).Way != ""
		if consumed || damagedOnLink {
			taken[r.File] = true
		}
	}
	if len(taken) == 0 {
		return nil
	}
	bundles, err := v.box.Bundles(ctx, v.folder)
	v.remove(ctx, slices.DeleteFunc(bundles, func(b courier.Bundle) bool { return !taken[b.Name] }))
	return err
}

// series identifies the bundles that can supersede each other: those for one peer, of rows or of files.
type series struct {
	to    wire.NodeID
	files bool
}

func seriesOf(w *peers.Written) series { return series{to: w.To, files: w.Files != nil} }

// clearOwn deletes this node's bundles that are superseded or acknowledged. A bundle that is later than those just
// exported was written by another server of this node, and stays until it is spent.
func (v *visit) clearOwn(ctx context.Context, exported []export.Result) error {
	bundles, err := v.box.Bundles(ctx, v.folder)
	v.box.SweepParity(ctx, v.hasWritten)
	if err != nil || len(bundles) == 0 {
		return err
	}
	var spent []courier.Bundle
	err = v.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		current := map[string]bool{}
		newest := map[series]uint64{}
		for _, r := range exported {
			if w := db.Exchanges.WrittenAs(path.Base(r.File)); w != nil {
				current[r.File] = true
				newest[seriesOf(w)] = max(newest[seriesOf(w)], w.Serial)
			}
		}
		spent = slices.DeleteFunc(slices.Clone(bundles), func(b courier.Bundle) bool {
			w := db.Exchanges.WrittenAs(b.File())
			return w == nil || current[b.Name] || w.Serial > newest[seriesOf(w)] && !db.Exchanges.Spent(w)
		})
		return nil
	})
	if err == nil {
		v.remove(ctx, spent)
	}
	return err
}

func (v *visit) hasWritten(bundle string) bool {
	return strings.HasPrefix(bundle, strings.TrimSuffix(layout.Stem(v.node.Name(), ""), "-"))
}

func (v *visit) remove(ctx context.Context, bundles []courier.Bundle) {
	for _, b := range bundles {
		if err := v.box.Remove(ctx, b); err != nil {
			slog.WarnContext(ctx, "a spent bundle could not be deleted", "file", b.Name, "error", err)
		} else {
			v.Cleared = append(v.Cleared, b.Name)
		}
	}
}
