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

// offerBox starts the HTTPS box, unless there is no address for it.
func (s *server) offerBox(ctx context.Context, stop context.CancelCauseFunc) error {
	if s.Listen == "" {
		return nil
	}
	box, err := s.Offer.open(ctx, s.node, s.dir)
	if err != nil {
		return err
	}
	h := &https.Handler{
		Box:       box.Box,
		Network:   s.node.Network(),
		Admit:     s.admit,
		Turn:      s.exchangeWith,
		MaxUpload: s.MaxUpload,
		MaxRate:   s.MaxRate,
		Arrived:   func(unit string) { s.pool.Submit(pool.Job{Unit: unit, Reply: true}) },
	}
	h.Spool, err = s.dir.SpoolDir()
	if err != nil {
		return err
	}
	// Every server of this central derives the same secret, so each accepts the others' nonces.
	h.Secret, err = hkdf.Key(sha256.New, s.dir.Keys().Signer.Seed(), nil, "satchel/1 nonce", sha256.Size)
	if err != nil {
		return err
	}
	config, err := s.TLS.config(s.ownCertificate)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", promhttp.InstrumentHandlerCounter(s.requests, h))
	routes.HandleFunc("GET /healthz", s.health)
	routes.Handle("/console/", http.StripPrefix("/console", s.console))
	return s.listen(ctx, stop, "--listen", s.Listen, config, routes)
}

// ownCertificate makes a certificate from central's present key, which units can check without an authority.
func (s *server) ownCertificate() (tls.Certificate, error) {
	keys := s.reader.Keys()
	return https.Certificate(https.Identity{Keys: keys.Chain, Signer: keys.Signer})
}

// admit returns why the holder of these keys may not use the box, or "" if it may.
func (s *server) admit(ctx context.Context, keys wire.Chain) (refusal string, err error) {
	name := keys.Owner().Name
	err = s.reader.Do(ctx, store.Read, func(db *replica.DB) error {
		_, standing := db.Peers.Standing(keys)
		switch standing {
		case peers.Admitted, peers.Superseded:
			// The bundles of a superseded key are refused on import. They must still be able to arrive,
			// since `satchel key trust` works on a refused bundle.
			refusal = ""
		case peers.Unknown:
			if keys.Owner() == db.Meta.Node {
				refusal = "this is central's own server, which takes in bundles by itself; only units sync with it"
				break
			}
			refusal = fmt.Sprintf("central knows no unit %s with this key; "+
				"if an admin unit added it, that unit must sync first; "+
				"if central was restored, send it one bundle by another way", name)
		case peers.Expired:
			refusal = fmt.Sprintf("the invite of %s has expired; "+
				"send central one bundle by another way, or ask for a new invite", name)
		case peers.Revoked:
			refusal = fmt.Sprintf("unit %s is revoked; ask central's administrator for a new invite", name)
		default:
			refusal = fmt.Sprintf("another machine is unit %s; ask central's administrator for an invite for this one", name)
		}
		return nil
	})
	return refusal, err
}

// exchangeWith runs a job for a unit that waits at the offered box. The error goes to the unit, so it leaves out the
// cause, which can name central's database and paths.
func (s *server) exchangeWith(ctx context.Context, unit string) error {
	ticket := s.pool.Join(pool.Job{Unit: unit})
	outcome, err := ticket.Outcome(ctx)
	// The job that was joined may have been one that exports only an answer, and the unit wants its news too.
	if err == nil && ticket.Job().Reply && outcome.Exported == nil {
		_, err = s.pool.Join(pool.Job{Unit: unit}).Outcome(ctx)
	}
	if err != nil {
		return fmt.Errorf("central could not finish the exchange with %s, and its log says why; "+
			"nothing is lost, so try again later", unit)
	}
	return nil
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	if err := s.checkDatabase(ctx); err != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// openConsole makes the console, and serves it at its own address if it has one. offerBox also serves it.
func (s *server) openConsole(ctx context.Context, stop context.CancelCauseFunc) (err error) {
	s.Pages.Open = s.Open
	s.Pages.TokenHint = "It is in " + nodedir.TokenFile + ", in the node's folder."
	s.Pages.Token, err = s.dir.ConsoleToken()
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
