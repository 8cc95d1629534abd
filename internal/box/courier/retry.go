package courier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel-sync/satchel/transport"
)

// A step gets these many tries in a row that move nothing: about 3 seconds of
// pauses if the box has never answered, and about a minute once it has.
const (
	triesUnreached = 6
	triesReached   = 10
	firstPause     = 100 * time.Millisecond
)

// retry repeats a request for as long as it is interrupted, up to the limits above.
func (c *Courier) retry(ctx context.Context, request func() error) error {
	return c.retryTransfer(ctx, func() (bool, error) { return false, request() })
}

// retryTransfer is retry for a step that can fail after it has moved some bytes. The pauses and the
// count of tries then start afresh, so a transfer that makes progress is never given up.
func (c *Courier) retryTransfer(ctx context.Context, step func() (moved bool, err error)) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = firstPause
	pauses.Multiplier = 2

	// The tries are counted here, since backoff.WithMaxTries can neither start afresh nor change its limit.
	fruitless := 0
	var outcome error
	// try asks for another try by returning an error. Otherwise it leaves the result in outcome.
	try := func() (none struct{}, again error) {
		moved, err := step()
		if moved || err == nil {
			c.reached = true
		}
		if !errors.Is(err, transport.ErrInterrupted) {
			outcome = err
			return none, nil
		}
		fruitless++
		if moved {
			fruitless = 0
			pauses.Reset()
		}
		if fruitless < c.maxTries() {
			return none, transport.ErrInterrupted
		}
		// The next step must not wait as long again.
		c.reached = false
		outcome = fmt.Errorf("%w; nothing is lost, and the next run goes on from here", err)
		return none, nil
	}
	if _, err := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0)); err != nil {
		// Only the end of ctx stops Retry early. It returns the cause, but callers look for ctx's own error.
		return ctx.Err()
	}
	return outcome
}

func (c *Courier) maxTries() int {
	if c.reached {
		return triesReached
	}
	return triesUnreached
}
