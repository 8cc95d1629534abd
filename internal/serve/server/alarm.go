package server

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// alarm ends a pause between visits early. It limits how often, since anyone who can publish at a broker can ring it.
type alarm struct {
	rung chan struct{}
	pace *rate.Limiter
}

func newAlarm() *alarm { return &alarm{rung: make(chan struct{}, 1), pace: rate.NewLimiter(2, 10)} }

// ring ends the current pause, or else the next one. It never blocks.
func (a *alarm) ring() {
	select {
	case a.rung <- struct{}{}:
	default:
	}
}

// sleep waits until d has passed or the alarm rings. It returns false if ctx is done.
func (a *alarm) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-a.rung:
		_ = a.pace.Wait(ctx) // it fails only with ctx
	}
	return ctx.Err() == nil
}
