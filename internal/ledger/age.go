package ledger

import "cmp"

// What a node forgets, it forgets by its age: a clock of its own, in seconds, that
// follows the machine's but never goes back, and takes only a small step at a time.
// So a wrong date can neither erase the history nor stop it from being pruned.

// Day is a day in seconds, which is the unit of ages.
const Day = 24 * 60 * 60

const (
	// defaultKeepDays is how long history is kept unless a node is set otherwise.
	defaultKeepDays = 90
	// ageGrain is the least step of the age. It keeps a run that has nothing else to write from writing the time.
	ageGrain = 10 * 60
	// leastSteps is how many runs it takes, at the least, for anything to be forgotten.
	leastSteps = 30
)

// StartAge sets the node's age to the machine's time. It is called once: for a new node, or on migrating one that had
// no age.
func (n *Node) StartAge() {
	now := n.Now.Unix()
	n.Meta.Age, n.Meta.FirstAge, n.Meta.Clock = now, now, now
}

// tick adds the time that has passed since the last run.
func (n *Node) tick() {
	passed := n.Now.Unix() - n.Meta.Clock
	if -ageGrain < passed && passed < ageGrain {
		return
	}
	n.Meta.Clock += passed
	n.Meta.Age += min(max(passed, 0), n.KeepDays()*Day/leastSteps)
}

// Since returns the seconds from an earlier age to now. State of format 1 has no ages, and counts from its migration.
func (n *Node) Since(age int64) int64 { return n.Meta.Age - cmp.Or(age, n.Meta.FirstAge) }

// KeepDays returns for how many days this node keeps history.
func (n *Node) KeepDays() int64 { return cmp.Or(n.Meta.KeepDays, defaultKeepDays) }

// PastKeeping reports whether what the node got at that age is now old enough to forget.
func (n *Node) PastKeeping(age int64) bool { return n.Since(age) > n.KeepDays()*Day }
