package notify

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/autopaho"

	"github.com/satchel-sync/satchel/internal/nodedir"
)

// Send publishes hints for a command that is about to end, and so has no [Hub]. It tries each broker once, and calls
// failed for each that did not get them all.
func Send(ctx context.Context, brokers []nodedir.Broker, hints []Hint, failed func(broker string, err error)) {
	if len(hints) == 0 {
		return
	}
	var tasks sync.WaitGroup
	failures := make([]error, len(brokers))
	for i, b := range brokers {
		tasks.Go(func() { failures[i] = send(ctx, b, hints) })
	}
	tasks.Wait()
	for i, err := range failures {
		if err != nil {
			failed(brokers[i].Name, err)
		}
	}
}

// Try logs in at a broker, and leaves again.
func Try(ctx context.Context, b nodedir.Broker) error { return send(ctx, b, nil) }

func send(ctx context.Context, b nodedir.Broker, hints []Hint) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timer := time.AfterFunc(sendTimeout, func() { stop(fmt.Errorf("it did not answer in %v", sendTimeout)) })
	defer timer.Stop()
	conn, err := dial(ctx, b, func(c *autopaho.ClientConfig) { c.OnConnectError = func(err error) { stop(explain(err)) } })
	if err != nil {
		return err
	}
	if err := conn.AwaitConnection(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	for _, hint := range hints {
		if err := publish(ctx, conn, hint); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		timer.Reset(sendTimeout)
	}
	_ = conn.Disconnect(ctx) // the broker has them all
	return nil
}
