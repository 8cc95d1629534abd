// Package zone finds time zones by name, and converts between a zone's clocks and instants.
package zone

import (
	"fmt"
	"strings"
	"time"
	// Windows has no database of zones that Go can read.
	_ "time/tzdata"

	"github.com/thlib/go-timezone-local/tzlocal"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Machine returns this machine's zone. It is UTC if the machine does not say.
func Machine() *time.Location {
	name, _ := tzlocal.RuntimeTZ() // "" is no zone's name
	return Named(name)
}

// Load returns the zone that a person has named. Every name of UTC gives [time.UTC].
func Load(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	titled := strings.ReplaceAll(cases.Title(language.Und).String(strings.ReplaceAll(name, "_", " ")), " ", "_")
	for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
		loc, err := time.LoadLocation(spelling)
		// "Local" would be the zone of whichever program runs satchel.
		if err != nil || spelling == "" || loc == time.Local {
			continue
		}
		epoch := time.Unix(0, 0).In(loc)
		_, offset := epoch.Zone()
		if start, end := epoch.ZoneBounds(); offset == 0 && start.IsZero() && end.IsZero() {
			return time.UTC, nil
		}
		return loc, nil
	}
	return nil, fmt.Errorf("%q is not a time zone; name one such as Europe/Zurich, America/Los_Angeles or UTC", name)
}

// Named is Load for a name that a node has stored or sent. It gives UTC for none, and for one that is unknown here.
func Named(name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	if loc, err := Load(name); err == nil {
		return loc
	}
	return time.UTC
}

// Instant returns when the clocks of a zone show what wall does, whatever wall's own zone is. In the hour that comes
// twice it takes the later, as PostgreSQL does.
func Instant(wall time.Time, loc *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), loc)
	_, change := t.ZoneBounds()
	if change.IsZero() {
		return t
	}
	_, before := t.Zone()
	_, after := change.Zone()
	if again := t.Add(time.Duration(before-after) * time.Second); before > after && !again.Before(change) {
		return again
	}
	return t
}
