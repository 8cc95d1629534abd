package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// FindName returns the place of name among names: as it is spelt, or else in any
// letter case and Unicode form if only one matches so. It returns -1 for none.
func FindName(name string, names []string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(s string) bool { return strings.EqualFold(norm.NFC.String(s), norm.NFC.String(name)) }
	i := slices.IndexFunc(names, alike)
	if i >= 0 && slices.ContainsFunc(names[i+1:], alike) {
		return -1
	}
	return i
}

// PickName is like [FindName], but returns an error if nothing matches. The error calls
// the thing what, such as "layer", and ends in the nearest name, or in hint if none is near.
func PickName(what, name string, names []string, hint string) (int, error) {
	if i := FindName(name, names); i >= 0 {
		return i, nil
	}
	within := max(2, len(name)/3)
	for _, candidate := range names {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d <= within {
			within = d - 1
			hint = fmt.Sprintf("did you mean %q?", candidate)
		}
	}
	return -1, fmt.Errorf("there is no %s %q; %s", what, name, hint)
}
