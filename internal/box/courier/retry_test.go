package courier

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-sync/satchel/transport"
)

// These tests run on synctest's clock, so that their pauses take no real time.

// triesUntilGivenUp runs a step that is always cut, and that moves some bytes in its first tries.
func triesUntilGivenUp(t *testing.T, c *Courier, moving int) (tries int) {
	t.Helper()
	err := c.retryTransfer(t.Context(), func() (bool, error) {
		tries++
		return tries <= moving, transport.ErrInterrupted
	})
	if !errors.Is(err, transport.ErrInterrupted) || !strings.HasSuffix(err.Error(), "the next run goes on from here") {
		t.Errorf("gave up with %v", err)
	}
	return tries
}

func TestABoxThatHasAnsweredGetsMoreTries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := onLink(t, newMemoryBox())
		expect := func(what, tries string, pauses time.Duration) {
			start := time.Now()
			equal(t, what, triesUntilGivenUp(t, c, 0), tries)
			// Each pause is varied at random by up to a half.
			if took := time.Since(start); took < pauses/2 || took > pauses*3/2 {
				t.Errorf("%s took %v, want about %v", what, took, pauses)
			}
		}
		expect("tries before any answer", "6", 3100*time.Millisecond)
		list(t, c)
		expect("tries after an answer", "10", 51100*time.Millisecond)
		expect("tries after giving up", "6", 3100*time.Millisecond)
	})
}

func TestATransferThatMovesIsNeverGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// These pauses add up to more than the 15 minutes at which the backoff package stops by default.
		equal(t, "tries", triesUntilGivenUp(t, onLink(t, newMemoryBox()), 20_000), "20010")
	})
}

func TestOnlyAnInterruptionIsTriedAgain(t *testing.T) {
	denied := errors.New("denied")
	tries := 0
	err := onLink(t, newMemoryBox()).retryTransfer(t.Context(), func() (bool, error) {
		tries++
		return false, denied
	})
	equal(t, "error", err, "denied")
	equal(t, "tries", tries, "1")
}

func TestCancellingEndsThePauseWithTheContextsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Millisecond, func() { cancel(errors.New("a signal came")) })
		start := time.Now()
		err := onLink(t, newMemoryBox()).retry(ctx, func() error { return transport.ErrInterrupted })
		equal(t, "error", err, "context canceled")
		equal(t, "time taken", time.Since(start), "1ms")
	})
}
