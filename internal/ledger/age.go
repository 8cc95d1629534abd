package ledger

import "cmp"

// What a node forgets, it forgets by its age: a clock of its own, in seconds, that
// follows the machine's but never goes back, and takes only a small step at a time.
// So a wrong date can neither erase the history nor stop it from being pruned.

const (
	// ageGrain keeps a run that has nothing else to write from writing the time.
	ageGrain = 10 * 60
	// leastSteps is how many runs it takes, at the least, for anything to be forgotten.
	leastSteps = 30
)

func (l *Ledger) startAge() {
	now := l.Now.Unix()
	l.Meta.Age, l.Meta.FirstAge, l.Meta.Clock = now, now, now
}

// tick adds the time that has passed since the last run.
func (l *Ledger) tick() {
	passed := l.Now.Unix() - l.Meta.Clock
	if -ageGrain < passed && passed < ageGrain {
		return
	}
	l.Meta.Clock += passed
	l.Meta.Age += min(max(passed, 0), l.KeepDays()*day/leastSteps)
}

// Since returns the seconds from an earlier age to now. State of format 1 has no ages, and counts from its migration.
func (l *Ledger) Since(age int64) int64 { return l.Meta.Age - cmp.Or(age, l.Meta.FirstAge) }

func (l *Ledger) pastKeeping(age int64) bool { return l.Since(age) > l.KeepDays()*day }
