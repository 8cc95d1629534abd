package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// network is central's state at the start of a round.
type network struct {
	head wire.Position
	// files changes when one arrives, which units may be waiting for.
	files   [2]int64
	units   []*peers.Peer
	revoked revoked.List
}

// watch is what the schedule remembers of one box.
type watch struct {
	// busy is held through a survey, so that a dead link holds up no other box.
	busy sync.Mutex
	// again says that a round found it busy, and may have had news.
	again  atomic.Bool
	remote string
	turns  map[string]*turn
}

// turn is one unit's place in a box's schedule.
type turn struct {
	ticket *pool.Ticket
	// visited is when its last full job was submitted.
	visited time.Time
	// state is how things stood when its last job was submitted, and full whether that was a full one.
	state string
	full  bool
	// took says that the last job was only to take the unit's bundles.
	took bool
	// news is how central stood at its last full job. watched says that the end of its job starts a round.
	news    string
	watched bool
}

func (s *server) visitAsCentral(ctx context.Context) {
	watches := map[string]*watch{}
	for {
		pause, err := s.round(ctx, watches)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "a round failed", "error", err)
		}
		if !s.alarm.sleep(ctx, pause) {
			return
		}
	}
}

// round starts a survey of every box, and returns the time to the next round.
func (s *server) round(ctx context.Context, watches map[string]*watch) (pause time.Duration, err error) {
	pause = cmp.Or(s.Every, defaultEvery)
	_, _ = s.pool.Join(pool.Job{}).Outcome(ctx) // the pool reports a failure
	var net network
	err = s.gate.Do(ctx, store.Read, func(db *replica.DB) error {
		net = network{head: db.Meta.Head, files: [2]int64{db.Meta.FileCount, db.Meta.Missing}, units: slices.DeleteFunc(db.Peers.All(), func(p *peers.Peer) bool { return p.Revoked || db.Peers.Lapsed(p) }), revoked: db.Peers.Revocations()}
		s.metrics.survey(db)
		return nil
	})
	remotes, failure := s.site.Remotes()
	err = errors.Join(err, failure)
	if err != nil {
		return pause, err
	}
	var names []string
	for _, r := range remotes {
		names = append(names, r.Name)
	}
	if s.Listen != "" {
		names = append(names, "")
	}
	for _, name := range names {
		if watches[name] == nil {
			watches[name] = &watch{remote: name, turns: map[string]*turn{}}
		}
		if w := watches[name]; w.busy.TryLock() {
			s.tasks.Go(func() {
				s.survey(ctx, w, net)
				w.busy.Unlock()
				if w.again.Swap(false) {
					s.alarm.ring()
				}
			})
		} else if s.site.Listens() {
			w.again.Store(true)
		}
	}
	for _, u := range net.units {
		pause = min(pause, s.interval(u.Every))
	}
	return pause, nil
}

func (s *server) interval(every int64) time.Duration {
	return cmp.Or(time.Duration(every)*time.Second, s.Every, defaultEvery)
}

// survey lists a box once, and submits a job for each unit that is due.
func (s *server) survey(ctx context.Context, w *watch, net network) {
	now := time.Now()
	open := slices.DeleteFunc(slices.Clone(net.units), func(u *peers.Peer) bool { return w.remote != "" && !peers.InWindow(u.Window, now) })
	if len(open) == 0 && (len(net.units) > 0 || net.revoked.Revoked == nil) {
		return
	}
	box, err := openFor(ctx, s.node, s.site, s.Offer, w.remote)
	var mail map[string]post
	if err == nil {
		mail, err = s.sortMail(ctx, box, net)
	}
	// No relay can call the offered box.
	if err == nil && w.remote != "" {
		s.postRevocations(ctx, box, net.revoked)
	}
	s.recordVisit(ctx, w.remote, err)
	if err != nil {
		return
	}
	// Servers that share a box then seldom work on the same unit at once.
	rand.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
	listens := s.site.Listens()
	for _, u := range open {
		if w.turns[u.Name] == nil {
			w.turns[u.Name] = new(turn)
		}
		// Units come for their answers to the offered box, and ask for them then, unless they can be told.
		told := listens && u.Report.Listens
		s.schedule(ctx, w, net, u, mail[u.Name], (w.remote != "" || told) && box.Serves(u.Name), told)
	}
}

// postRevocations stops no unit's job: a bucket's policy may not allow it, and only relays need it.
func (s *server) postRevocations(ctx context.Context, box *courier.Courier, list revoked.List) {
	if err := s.site.PostRevocations(ctx, box, list); err != nil && ctx.Err() == nil && !s.site.Told(box.Name+err.Error()) {
		slog.WarnContext(ctx, "the list of revocations could not be left for relays", "remote", box.Name, "error", err)
	}
}

// schedule submits a unit's job if one is due. serves says that its news goes to this box, and told that it goes at once.
func (s *server) schedule(ctx context.Context, w *watch, net network, u *peers.Peer, p post, serves, told bool) {
	t, now := w.turns[u.Name], time.Now()
	ready := t.ready(ctx)
	// A unit that waits for an answer gets its news with that.
	due := serves && now.Sub(t.visited) >= s.interval(u.Every)*9/10 && (!p.uploads || t.took)
	news := fmt.Sprint(net.head.ID, net.files)
	due = due || serves && told && t.news != news
	// The day counts, since central asks after a unit that has long been quiet.
	state := fmt.Sprint(news, u.Imports, u.Owed, p.files, now.YearDay())
	if wanted := due || p.uploads || serves && u.Owed; !wanted || state == t.state && (!due || t.full) {
		return
	}
	if !ready {
		// What has come since its job began must not wait for the schedule.
		if ticket := t.ticket; s.site.Listens() && !t.watched {
			t.watched = true
			s.tasks.Go(func() {
				if _, err := ticket.Outcome(ctx); err == nil {
					s.alarm.ring()
				}
			})
		}
		return
	}
	t.ticket, t.state, t.full = s.pool.Submit(pool.Job{Unit: u.Name, Remote: w.remote, Reply: !due, Wide: p.astray}), state, due
	t.took = p.uploads && !due
	if due {
		t.visited, t.news = now, news
	}
}

// ready reports whether the unit's last job has ended. One that left something undone is tried again.
func (t *turn) ready(ctx context.Context) bool {
	if t.ticket == nil {
		return true
	}
	select {
	case <-t.ticket.Done():
	default:
		return false
	}
	outcome, err := t.ticket.Outcome(ctx)
	if err != nil || slices.ContainsFunc(outcome.Imported, func(r importer.Result) bool { return r.Outcome == importer.Postponed }) {
		*t = turn{}
	} else if t.took && (outcome.Exported != nil || outcome.Imported == nil) {
		// It has answered, or another server was quicker and has.
		t.visited, t.took = time.Now(), false
	}
	t.ticket, t.watched = nil, false
	return true
}

// post is what a box holds from and for one unit.
type post struct {
	files []string
	// uploads says that some are from the unit; astray, that some of those are outside its folder.
	uploads, astray bool
}

// sortMail also reports the files that no unit's job would take.
func (s *server) sortMail(ctx context.Context, box *courier.Courier, net network) (map[string]post, error) {
	bundles, err := box.Bundles(ctx, "")
	if err != nil {
		return nil, err
	}
	known := func(name string) bool {
		return slices.ContainsFunc(net.units, func(u *peers.Peer) bool { return u.Name == name })
	}
	mail := map[string]post{}
	for _, b := range bundles {
		if !b.Whole() {
			continue
		}
		route, astray := layout.RouteOf(b.Name), false
		if !box.Remote() || route.Unit == "" {
			route, err = s.routeByLabel(ctx, box, b)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil && box.Remote() && !errors.Is(err, wire.ErrInvalid) {
				return nil, err
			}
			astray = box.Remote()
		} else {
			err = nil
		}
		if err == nil && route.Way == layout.Up && !known(route.Unit) {
			err = fmt.Errorf("its sender, %s, is revoked or not known here; `satchel sync` says more", route.Unit)
		}
		if err != nil {
			if !s.site.Told(b.Name + err.Error()) {
				s.metrics.bundles.WithLabelValues(string(importer.Refused)).Inc()
				slog.WarnContext(ctx, "refused a bundle", "remote", box.Name, "file", b.Name, "reason", err)
			}
			continue
		}
		p, up := mail[route.Unit], route.Way == layout.Up
		mail[route.Unit] = post{files: append(p.files, fmt.Sprint(b.Entry)), uploads: p.uploads || up, astray: p.astray || up && astray}
	}
	return mail, nil
}

func (s *server) routeByLabel(ctx context.Context, box *courier.Courier, b courier.Bundle) (layout.Route, error) {
	switch label, err := box.Label(ctx, b); {
	case err != nil:
		return layout.Route{}, err
	case label.Keys.Network() != s.node.Network():
		return layout.Route{}, fmt.Errorf("%w: it belongs to another network, %s", wire.ErrInvalid, label.Keys.Network())
	default:
		return layout.RouteFor(label), nil
	}
}
