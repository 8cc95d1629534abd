package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// centralState is what a round reads from central's database before it lists any box.
type centralState struct {
	head wire.Position
	// fileCount and missingFiles change when an attachment arrives, which units may be waiting for.
	fileCount, missingFiles int64
	// holdings changes when a piece of an admin unit's file arrives.
	holdings uint64
	// units leaves out those that are revoked, and those whose invites have lapsed.
	units   []*peers.Peer
	revoked revoked.List
}

func readCentralState(db *replica.DB) centralState {
	shutOut := func(p *peers.Peer) bool { return p.Revoked || db.Peers.Lapsed(p) }
	return centralState{
		head:         db.Meta.Head,
		fileCount:    db.Meta.FileCount,
		missingFiles: db.Meta.Missing,
		holdings:     db.Shelf.Holdings(),
		units:        slices.DeleteFunc(db.Peers.All(), shutOut),
		revoked:      db.Peers.Revocations(),
	}
}

// news returns a value that changes whenever central has something new for its units.
func (c centralState) news() string {
	return fmt.Sprint(c.head.ID, c.fileCount, c.missingFiles, c.holdings)
}

func (c centralState) hasUnit(name string) bool {
	return slices.ContainsFunc(c.units, func(u *peers.Peer) bool { return u.Name == name })
}

// boxSchedule is what central remembers of one box from round to round.
type boxSchedule struct {
	// remote names the box. It is empty for the box that the server offers over HTTPS.
	remote string
	// busy is held while the box is polled. Rounds skip a busy box, so that a dead link holds up no other.
	busy sync.Mutex
	// skipped says that a round skipped the box, so another round should start when the poll ends.
	skipped atomic.Bool
	units   map[string]*unitSchedule
}

// visitAsCentral runs one round after another until ctx is done.
func (s *server) visitAsCentral(ctx context.Context) {
	boxes := map[string]*boxSchedule{}
	for {
		pause, err := s.round(ctx, boxes)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "a round failed", "error", err)
		}
		goOn := s.alarm.sleep(ctx, pause)
		if !goOn {
			return
		}
	}
}

// round starts a poll of every box, and returns the time to the next round.
func (s *server) round(ctx context.Context, boxes map[string]*boxSchedule) (pause time.Duration, err error) {
	pause = cmp.Or(s.Every, defaultEvery)
	// The job with no unit seals the edits made at central. The pool reports it if that fails.
	_, _ = s.pool.Join(pool.Job{}).Outcome(ctx)
	var central centralState
	readErr := s.reader.Do(ctx, store.Read, func(db *replica.DB) error {
		central = readCentralState(db)
		s.metrics.refresh(db)
		return nil
	})
	remotes, remotesErr := s.dir.Remotes()
	if err := errors.Join(readErr, remotesErr); err != nil {
		return pause, err
	}
	var names []string
	for _, r := range remotes {
		names = append(names, r.Name)
	}
	if s.Listen != "" {
		names = append(names, offeredBox)
	}
	for _, name := range names {
		if boxes[name] == nil {
			boxes[name] = &boxSchedule{remote: name, units: map[string]*unitSchedule{}}
		}
		s.startPoll(ctx, boxes[name], central)
	}
	for _, u := range central.units {
		pause = min(pause, s.interval(u.Every))
	}
	return pause, nil
}

// startPoll polls a box in the background, unless its last poll is still under way.
func (s *server) startPoll(ctx context.Context, b *boxSchedule, central centralState) {
	idle := b.busy.TryLock()
	if !idle {
		if s.dir.Listens() {
			b.skipped.Store(true)
		}
		return
	}
	s.tasks.Go(func() {
		s.poll(ctx, b, central)
		b.busy.Unlock()
		skipped := b.skipped.Swap(false)
		if skipped {
			s.alarm.ring()
		}
	})
}

// interval returns the time between visits for a unit whose own setting is every seconds, or 0 if it has none.
func (s *server) interval(every int64) time.Duration {
	return cmp.Or(time.Duration(every)*time.Second, s.Every, defaultEvery)
}

// poll lists a box once, and submits a job for each unit that is due.
func (s *server) poll(ctx context.Context, b *boxSchedule, central centralState) {
	now := time.Now()
	offered := b.remote == offeredBox
	inWindow := slices.DeleteFunc(slices.Clone(central.units), func(u *peers.Peer) bool {
		return !offered && !peers.InWindow(u.Window, now)
	})
	// With no units left there is no window to wait for, and relays still need the revocations.
	onlyRevocations := len(central.units) == 0 && central.revoked.Revoked != nil
	if len(inWindow) == 0 && !onlyRevocations {
		return
	}
	box, err := openBox(ctx, s.node, s.dir, s.Offer, b.remote)
	var listings map[string]listing
	if err == nil {
		listings, err = s.listByUnit(ctx, box, central)
	}
	// No relay can call the offered box.
	if err == nil && !offered {
		s.postRevocations(ctx, box, central.revoked)
	}
	s.recordVisit(ctx, b.remote, err)
	if err != nil {
		return
	}
	// With the units in a random order, servers that share a box seldom work on the same one at once.
	rand.Shuffle(len(inWindow), func(i, j int) { inWindow[i], inWindow[j] = inWindow[j], inWindow[i] })
	hasBroker := s.dir.Listens()
	for _, u := range inWindow {
		if b.units[u.Name] == nil {
			b.units[u.Name] = new(unitSchedule)
		}
		var how delivery
		switch {
		case !box.Serves(u.Name):
			how = onRequest
		case hasBroker && u.Report.Listens:
			how = atOnce
		case offered:
			// A unit that calls the offered box asks for its news then.
			how = onRequest
		default:
			how = onSchedule
		}
		s.schedule(ctx, b, central, u, listings[u.Name], how)
	}
}

// postRevocations leaves the list of revoked keys in a box, for relays. It only warns of a failure, and only once,
// since a bucket's policy may forbid the file and no unit's job depends on it.
func (s *server) postRevocations(ctx context.Context, box *courier.Courier, list revoked.List) {
	err := s.dir.PostRevocations(ctx, box, list)
	if err == nil || ctx.Err() != nil {
		return
	}
	warnedBefore := s.dir.Spool().Told(box.Name + err.Error())
	if !warnedBefore {
		slog.WarnContext(ctx, "the list of revocations could not be left for relays", "remote", box.Name, "error", err)
	}
}
