package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestCatchesBrokenMerge builds satchel with a merge in which the last writer
// wins. The nodes still converge, so only the check for lost edits can tell.
func TestCatchesBrokenMerge(t *testing.T) {
	if *seed != 0 {
		return
	}
	lastWins := mutation{file: "policy/merge.go", old: "case c.Same(present[i], edit.Old[i]) ||", new: "case len(present) > 0 ||"}
	out, err := lastWins.test(t, "-failfast", "-run", "TestGeoPackages", "-seeds", "6")
	if err == nil || !regexp.MustCompile(`(?s)overwrote.*seed \d+ failed`).Match(out) {
		t.Fatalf("the simulation did not catch the broken merge (%v):\n%s", err, out)
	}
}

// TestWrongOrigins builds satchel so that it picks a third of the late saves' origins blindly, and doubts none.
// That may hold more layers, but must tear no coverage.
func TestWrongOrigins(t *testing.T) {
	if *seed != 0 {
		return
	}
	guesses := mutation{file: "internal/geo/reshape/origin.go", old: "return origins", new: `
	for i, q := range inquiries {
		sum := 0
		for _, b := range []byte(q.Saved) {
			sum += int(b)
		}
		origins[i].Unclear = false
		if guess := q.versions[sum/3%len(q.versions)].shape; sum%3 == 0 && guess != q.Saved {
			origins[i].Shape = guess
		}
	}
	return origins`}
	out, err := guesses.test(t, "-run", "^Test(Late|HalfLate|Fresh)Shapes", "-from", fmt.Sprint(*from), "-seeds", fmt.Sprint(*seeds))
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

// mutation replaces some text in one of satchel's source files.
type mutation struct{ file, old, new string }

// test runs this package's tests on the mutated source.
func (m mutation) test(t *testing.T, args ...string) ([]byte, error) {
	path, err := filepath.Abs(filepath.Join("../../..", m.file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if count := strings.Count(string(source), m.old); count != 1 {
		t.Fatalf("%s has %q %d times, and must have it once", m.file, m.old, count)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: mutant}})
	must(t, err)
	must(t, os.WriteFile(overlay, replacements, 0o600))
	return exec.Command("go", append([]string{"test", "-overlay", overlay, ".", "-vet=off"}, args...)...).CombinedOutput()
}
