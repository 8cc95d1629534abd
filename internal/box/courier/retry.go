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

// retry repeats an interrupted step, with ever longer pauses unless it has moved.
func (c *Courier) retry(ctx context.Context, step func() (moved bool, err error)) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = firstPause, 2
	for tries := 1; ; tries++ {
		moved, err := step()
		if c.reached = c.reached || moved || err == nil; !errors.Is(err, transport.ErrInterrupted) {
			return err
		}
		if moved {
			pauses.Reset()
			tries = 0
		}
		if tries >= triesReached || tries >= triesUnreached && !c.reached {
			// The next step must not wait as long again.
			c.reached = false
			return fmt.Errorf("%w; nothing is lost, and the next run goes on from here", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
