package relay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

// offerName stands for the offered box in logs and metrics.
const offerName = "(https)"

// offer is the box that the relay's HTTPS server shows to nodes. They read from the cache, and their
// uploads wait in a folder of their own until a visit has checked them.
type offer struct {
	*Relay
	incoming, cache transport.Box
	changed         func()
}

// Offer returns the cache as a box for an HTTPS handler, and the box in which its uploads arrive.
// The caller must visit the second whenever changed is called.
func (r *Relay) Offer(changed func()) (transport.Box, *Box, error) {
	incoming, err := dir.Open(r.Path(incomingDir))
	if err != nil {
		return nil, nil, err
	}
	cache, err := dir.Open(r.Path(cacheDir))
	uploads := courier.New(courier.Routed(incoming, offerName), string(r.spool))
	open := func(context.Context) (*courier.Courier, string, error) { return uploads, offerName, nil }
	offered := offer{Relay: r, incoming: incoming, cache: cache, changed: changed}
	return offered, &Box{Name: offerName, Open: open, incoming: true}, err
}

// List reads the uploads first, so that it misses none that is on its way to the cache.
func (o offer) List(ctx context.Context, folder string) ([]transport.Entry, error) {
	o.wantEvicted(folder)
	uploads, err := o.incoming.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	cached, err := o.cache.List(ctx, folder)
	uploads = slices.DeleteFunc(uploads, func(e transport.Entry) bool { return slices.Contains(cached, e) })
	return append(uploads, cached...), err
}

// wantEvicted asks for the evicted bundles that the node which lists that folder would collect. A unit
// lists its own folder, and central lists the whole box.
func (o offer) wantEvicted(folder string) {
	o.mu.Lock()
	before := o.changes
	for _, rec := range o.records {
		forUnit := rec.Route == layout.Route{Unit: folder, Way: layout.Down}
		forCentral := folder == "" && rec.Route.Way == layout.Up
		if forUnit || forCentral {
			o.want(rec)
		}
	}
	anyWanted := o.changes != before
	o.mu.Unlock()
	if anyWanted {
		o.changed()
	}
}

func (o offer) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	f, err := o.incoming.Open(ctx, name, offset, length)
	if errors.Is(err, fs.ErrNotExist) {
		return o.cache.Open(ctx, name, offset, length)
	}
	return f, err
}

func (o offer) Put(ctx context.Context, name string, content *io.SectionReader) error {
	defer o.changed()
	return o.incoming.Put(ctx, name, content)
}

func (o offer) Delete(ctx context.Context, name string) error {
	defer o.changed()
	return errors.Join(o.incoming.Delete(ctx, name), o.cache.Delete(ctx, name))
}
