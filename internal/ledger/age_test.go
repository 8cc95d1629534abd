package ledger_test

import (
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

const day = 24 * time.Hour

func TestAgeFollowsTheClockButNeverJumps(t *testing.T) {
	for _, c := range []struct {
		name     string
		keepDays int64
		// steps are the changes of the machine's clock, with a run after each.
		steps []time.Duration
		want  time.Duration
	}{
		{name: "an ordinary clock", steps: []time.Duration{time.Hour, day}, want: 25 * time.Hour},
		{name: "a few minutes are not written", steps: []time.Duration{6 * time.Minute}, want: 0},
		{name: "but they add up", steps: []time.Duration{6 * time.Minute, 6 * time.Minute}, want: 12 * time.Minute},
		{name: "a jump ahead", steps: []time.Duration{3650 * day}, want: 3 * day},
		{name: "a jump ahead with a short history", keepDays: 30, steps: []time.Duration{3650 * day}, want: day},
		{name: "a jump back", steps: []time.Duration{-3650 * day, time.Hour}, want: time.Hour},
		{name: "a wrong date that is put right", steps: []time.Duration{3650 * day, -3650 * day, day}, want: 4 * day},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := replicatest.NewCentral(t, "")
			var start, passed int64
			n.Do(func(db *replica.DB) {
				db.Meta.SetKeepDays(c.keepDays)
				start = db.Meta.Age
			})
			for _, step := range c.steps {
				n.Now = n.Now.Add(step)
				n.Do(func(db *replica.DB) { passed = db.Since(start) })
			}
			replicatest.Equal(t, "age gained", time.Duration(passed)*time.Second, c.want)
		})
	}
}
