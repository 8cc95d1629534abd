package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
)

// listing is what a box holds from and for one unit.
type listing struct {
	// files describes each bundle, so that a change in the box shows.
	files []string
	// fromUnit says that some of the bundles are from the unit.
	fromUnit bool
	// misplaced says that some of those are outside the unit's folder, as when they were copied in by hand.
	misplaced bool
}

// listByUnit lists the complete bundles in a box by their unit's name. It logs those that no unit's job would take.
func (s *server) listByUnit(ctx context.Context, box *courier.Courier, central centralState) (map[string]listing, error) {
	bundles, err := box.Bundles(ctx, "")
	if err != nil {
		return nil, err
	}
	listings := map[string]listing{}
	for _, b := range bundles {
		if !b.MayBeWhole() {
			continue
		}
		// In a remote box the path gives the route, which saves a download. Otherwise the label is read.
		route := layout.RouteOf(b.Name)
		misplaced := box.Remote() && route.Unit == ""
		if misplaced || !box.Remote() {
			route, err = s.routeByLabel(ctx, box, b)
			switch {
			case errors.Is(err, fs.ErrNotExist), errors.Is(err, errForeign), err != nil && !b.Whole():
				continue
			case err != nil && box.Remote() && !errors.Is(err, wire.ErrInvalid):
				return nil, err
			case err != nil:
				s.reportRefusal(ctx, box, b, err)
				continue
			}
		}
		fromUnit := route.Way == layout.Up
		if fromUnit && !central.hasUnit(route.Unit) {
			reason := fmt.Errorf("its sender, %s, is revoked or not known here; `satchel sync` says more", route.Unit)
			s.reportRefusal(ctx, box, b, reason)
			continue
		}
		l := listings[route.Unit]
		l.files = append(l.files, fmt.Sprint(b.Entry))
		if fromUnit {
			l.fromUnit = true
			l.misplaced = l.misplaced || misplaced
		}
		listings[route.Unit] = l
	}
	return listings, nil
}

// reportRefusal logs and counts a refused bundle once, though every round finds it again.
func (s *server) reportRefusal(ctx context.Context, box *courier.Courier, b courier.Bundle, reason error) {
	reportedBefore := s.dir.Spool().Told(b.Name + reason.Error())
	if reportedBefore {
		return
	}
	s.metrics.bundles.WithLabelValues(string(importer.Refused)).Inc()
	slog.WarnContext(ctx, "refused a bundle", "remote", box.Name, "file", b.Name, "reason", reason)
}

var errForeign = errors.New("it belongs to another network")

func (s *server) routeByLabel(ctx context.Context, box *courier.Courier, b courier.Bundle) (layout.Route, error) {
	label, err := box.Label(ctx, b)
	switch {
	case err != nil:
		return layout.Route{}, err
	case label.Keys.Network() != s.node.Network():
		return layout.Route{}, errForeign
	default:
		return layout.RouteFor(label), nil
	}
}
