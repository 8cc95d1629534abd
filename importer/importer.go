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

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/progress"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Options change what [Run] does. The zero value applies every bundle for the node.
type Options struct {
	// Unit limits central to one unit's bundles.
	Unit string
	// DryRun reports what each bundle would do on its own, and changes nothing.
	DryRun bool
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
	// Refused is a bundle that is damaged, forged or foreign.
	Refused Outcome = "refused"
)

// Result describes one bundle that was meant for the node, or may have been.
type Result struct {
	File    string  `json:"file"`
	From    string  `json:"from,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it was not applied.
	Reason string `json:"reason,omitempty"`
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
	// Conflicts counts the new ones.
	Conflicts int `json:"conflicts"`
}

// Run applies the bundles that are meant for the node, each in one transaction,
// and deletes nothing. A bad bundle is a result, not an error, and does not stop
// the others. Nor does one that fails for another reason: it is named in the error.
func Run(ctx context.Context, n *node.Node, box transport.Box, opts Options) (results []Result, err error) {
	r := run{site: (*site.Site)(n), box: box, dry: opts.DryRun}
	ctx, release, err := r.site.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer func() { r.report(results, err) }()
	arrivals, results, err := r.sort(ctx, opts)
	if err != nil {
		return nil, err
	}
	var last error
	for _, a := range arrivals {
		result, failure := r.take(ctx, a)
		switch {
		case failure == nil:
			results = append(results, result)
		case errors.Is(failure, fs.ErrNotExist) && result.Outcome == "":
			// Its sender has replaced it meanwhile.
		case ctx.Err() != nil:
			return results, ctx.Err()
		case last != nil && last.Error() == failure.Error() && result.From == "":
			// The fault is the node's, and every bundle would meet it.
			return results, err
		default:
			last, err = failure, errors.Join(err, fmt.Errorf("%s: %w", a.Name, failure))
		}
	}
	return results, err
}

type run struct {
	site *site.Site
	box  transport.Box
	dry  bool
}

func (r *run) report(results []Result, err error) {
	if r.dry {
		return
	}
	if err != nil {
		r.site.SetLastError(err.Error())
	} else if i := slices.IndexFunc(results, func(r Result) bool { return r.Outcome == Refused || r.Outcome == Postponed }); i >= 0 {
		r.site.SetLastError(fmt.Sprintf("%s was %s: %s", results[i].File, results[i].Outcome, results[i].Reason))
	} else if results != nil {
		r.site.SetLastError("")
	}
}

type arrival struct {
	transport.Entry
	label bundle.Label
}

// sort reads the labels, and returns the node's bundles in the order to take them.
func (r *run) sort(ctx context.Context, opts Options) (arrivals []arrival, refused []Result, err error) {
	var only *ledger.Peer
	err = r.site.Do(ctx, store.Read, func(l *ledger.Ledger) (err error) {
		if opts.Unit != "" && l.IsCentral() {
			only, err = l.FindPeer(opts.Unit)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	entries, err := r.box.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	me := r.site.Keys().Chain
	for _, e := range entries {
		label, err := r.label(ctx, e.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil:
			refused = append(refused, Result{File: e.Name, Outcome: Refused, Reason: err.Error()})
		case label.Keys.Network() != me.Network():
			refused = append(refused, Result{File: e.Name, Outcome: Refused, Reason: "it belongs to another network, " + label.Keys.Network()})
		// If only one of the two matches, the label may be damaged, and the signature will tell.
		case label.To.ID != me.Owner().ID && label.To.Name != me.Owner().Name:
		case only == nil || label.Keys.Owner().ID == only.ID:
			arrivals = append(arrivals, arrival{e, label})
		}
	}
	// Central answers the bundle that it took last. A unit needs only the newest.
	slices.SortStableFunc(arrivals, func(a, b arrival) int {
		// An admin unit's bundle may be what makes another's sender known.
		if first, second := a.label.Keys.Admin(), b.label.Keys.Admin(); first && !second {
			return -1
		} else if second && !first {
			return 1
		}
		return cmp.Or(cmp.Compare(a.label.Keys.Owner().Name, b.label.Keys.Owner().Name), cmp.Compare(a.label.Serial, b.label.Serial))
	})
	if !r.site.IsCentral() {
		slices.Reverse(arrivals)
	}
	return arrivals, refused, nil
}

func (r *run) label(ctx context.Context, name string) (bundle.Label, error) {
	f, err := r.box.Open(ctx, name)
	if err != nil {
		return bundle.Label{}, err
	}
	defer func() { _ = f.Close() }()
	return bundle.ReadLabel(f)
}

// take checks a bundle while copying it to the spool, and applies that copy,
// which no carrier can change between the check and the reading.
func (r *run) take(ctx context.Context, a arrival) (result Result, err error) {
	file, remove, err := r.site.Spool()
	if err != nil {
		return result, err
	}
	defer remove()
	source, err := r.box.Open(ctx, a.Name)
	if err != nil {
		return result, err
	}
	watcher := progress.From(ctx)
	watcher.Start("checking "+a.Name, a.Size)
	in := &carrier{source, watcher, nil}
	label, sum, err := bundle.Verify(io.TeeReader(in, file))
	_ = source.Close() // it was only read
	if in.err != nil && ctx.Err() == nil {
		err = refusal("it cannot be read: " + in.err.Error())
	}
	if err == nil {
		err = r.site.Do(ctx, store.Write, func(l *ledger.Ledger) error {
			result = Result{From: label.Keys.Owner().Name, Outcome: Applied}
			if r.dry {
				l.Backup = func(*ledger.Ledger, *ledger.Layer) (string, error) { return "", nil }
			}
			if err := apply(l, r.site.Keys(), io.NewSectionReader(file, 0, 1<<62), label, sum, &result); err != nil || !r.dry {
				return err
			}
			return site.ErrDryRun
		})
	}
	switch {
	case errors.Is(err, bundle.ErrInvalid) || errors.Is(err, judge.ErrImpossible):
		result, err = Result{From: result.From, Outcome: Refused, Reason: err.Error()}, nil
	case errors.Is(err, store.ErrInUse):
		result, err = Result{From: result.From, Outcome: Postponed, Reason: store.ErrInUse.Error()}, nil
	}
	if result.File = a.Name; errors.Is(err, errSecondJoin) {
		result.Outcome, result.Reason = Refused, err.Error()
		if r.dry {
			return result, nil
		}
		return result, r.warn(ctx, label.Keys.Owner(), err.Error())
	}
	return result, err
}

func (r *run) warn(ctx context.Context, about bundle.Peer, warning string) error {
	return r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		peer := l.Peer(about.ID)
		peer.Warning, peer.Warned = warning, l.Now.Unix()
		l.PutPeer(peer)
		return nil
	})
}

// carrier tells a failure of the medium from one of the spool.
type carrier struct {
	io.Reader
	watcher progress.Watcher
	err     error
}

func (c *carrier) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.watcher.Add(int64(n)); err != nil && err != io.EOF {
		c.err = err
	}
	return n, err
}
