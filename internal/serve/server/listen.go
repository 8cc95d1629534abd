package server

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/console"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport/https"
)

// offer starts the HTTPS box.
func (s *server) offer(ctx context.Context, stop context.CancelCauseFunc) error {
	if s.Listen == "" {
		return nil
	}
	box, err := s.Offer.open(ctx, s.node, s.site)
	if err != nil {
		return err
	}
	h := &https.Handler{
		Box: box.Box, Network: s.node.Network(), Admit: s.admit, Turn: s.turn, MaxUpload: s.MaxUpload, MaxRate: s.MaxRate,
		Arrived: func(unit string) { s.pool.Submit(pool.Job{Unit: unit, Reply: true}) },
	}
	h.Spool, err = s.site.SpoolDir()
	if err != nil {
		return err
	}
	// Every server of this central finds the same.
	h.Secret, err = hkdf.Key(sha256.New, s.site.Keys().Signer.Seed(), nil, "satchel/1 nonce", sha256.Size)
	if err != nil {
		return err
	}
	config, err := s.TLS.config(s.vouched)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", promhttp.InstrumentHandlerCounter(s.requests, h))
	routes.HandleFunc("GET /healthz", s.health)
	routes.Handle("/console/", http.StripPrefix("/console", s.console))
	return s.listen(ctx, stop, "--listen", s.Listen, config, routes)
}

// vouched makes a certificate for central's present key.
func (s *server) vouched() (tls.Certificate, error) {
	keys := s.gate.Keys()
	return https.Certificate(https.Identity{Keys: keys.Chain, Signer: keys.Signer})
}

func (s *server) admit(ctx context.Context, keys wire.Chain) (refusal string, err error) {
	name := keys.Owner().Name
	err = s.gate.Do(ctx, store.Read, func(db *replica.DB) error {
		switch _, standing := db.Peers.Standing(keys); standing {
		// Its bundles are refused, but only by them can a person trust the key again.
		case peers.Admitted, peers.Superseded:
			refusal = ""
		case peers.Unknown:
			if keys.Owner() == db.Meta.Node {
				refusal = "this is central's own server, which takes in bundles by itself; only units sync with it"
				break
			}
			refusal = fmt.Sprintf("central knows no unit %s with this key; if an admin unit added it, that unit must sync first; if central was restored, send it one bundle by another way", name)
		case peers.Expired:
			refusal = fmt.Sprintf("the invite of %s has expired; send central one bundle by another way, or ask for a new invite", name)
		case peers.Revoked:
			refusal = fmt.Sprintf("unit %s is revoked; ask central's administrator for a new invite", name)
		default:
			refusal = fmt.Sprintf("another machine is unit %s; ask central's administrator for an invite for this one", name)
		}
		return nil
	})
	return refusal, err
}

// turn keeps the cause from the unit, since it can name central's database and paths.
func (s *server) turn(ctx context.Context, unit string) error {
	ticket := s.pool.Join(pool.Job{Unit: unit})
	outcome, err := ticket.Outcome(ctx)
	if err == nil && ticket.Job().Reply && outcome.Exported == nil {
		_, err = s.pool.Join(pool.Job{Unit: unit}).Outcome(ctx)
	}
	if err != nil {
		return fmt.Errorf("central could not finish the exchange with %s, and its log says why; nothing is lost, so try again later", unit)
	}
	return nil
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	if s.healthy(ctx) != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *server) openConsole(ctx context.Context, stop context.CancelCauseFunc) (err error) {
	s.Pages.Open = s.Open
	s.Pages.TokenHint = "It is in " + nodedir.TokenFile + ", in the node's folder."
	s.Pages.Token, err = s.site.ConsoleToken()
	if err != nil {
		return err
	}
	s.console, err = console.New(ctx, s.Pages)
	if err != nil {
		return err
	}
	s.tasks.Go(func() {
		<-ctx.Done()
		_ = s.console.Close() // its work is committed or undone
	})
	if s.Console == "" {
		return nil
	}
	return s.listen(ctx, stop, "--console", s.Console, nil, s.console)
}
