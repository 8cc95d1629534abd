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

// offer is the cache as nodes see it. Uploads wait apart until they are checked.
type offer struct {
	*Relay
	incoming, cache transport.Box
	stirred         func()
}

// Offer returns the cache as a box for an HTTPS handler, and the box from which
// uploads are taken. That needs a visit whenever stirred is called.
func (r *Relay) Offer(stirred func()) (transport.Box, *Box, error) {
	incoming, err := dir.Open(r.Path(incomingDir))
	if err != nil {
		return nil, nil, err
	}
	cache, err := dir.Open(r.Path(cacheDir))
	uploads := courier.New(courier.Routed(incoming, offerName), string(r.spool))
	return offer{r, incoming, cache, stirred}, &Box{Name: offerName, incoming: true, Open: func(context.Context) (*courier.Courier, string, error) {
		return uploads, offerName, nil
	}}, err
}

// List reads the uploads first, so that it misses none that is on its way to the cache.
func (o offer) List(ctx context.Context, folder string) ([]transport.Entry, error) {
	o.miss(folder)
	uploads, err := o.incoming.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	entries, err := o.cache.List(ctx, folder)
	return append(slices.DeleteFunc(uploads, func(e transport.Entry) bool { return slices.Contains(entries, e) }), entries...), err
}

// miss sends for the evicted bundles that a caller would take. Central lists the whole box.
func (o offer) miss(folder string) {
	o.mu.Lock()
	before := o.changes
	for _, rec := range o.records {
		if rec.Route == (layout.Route{Unit: folder, Way: layout.Down}) || folder == "" && rec.Route.Way == layout.Up {
			o.want(rec)
		}
	}
	changed := o.changes != before
	if o.mu.Unlock(); changed {
		o.stirred()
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
	defer o.stirred()
	return o.incoming.Put(ctx, name, content)
}

func (o offer) Delete(ctx context.Context, name string) error {
	defer o.stirred()
	return errors.Join(o.incoming.Delete(ctx, name), o.cache.Delete(ctx, name))
}
