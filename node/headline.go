package node

import (
	"github.com/satchel-sync/satchel/internal/spelling"
)

// trouble returns the headline for what a person has to see to, or "" if there is nothing.
func (s Status) trouble() string {
	kinds := map[string]int{}
	for _, p := range s.Problems {
		kinds[p.Kind]++
	}
	quiet := 0
	for _, u := range s.Units {
		if !u.Revoked && (u.Freshness == "stale" || u.Freshness == "failed") {
			quiet++
		}
	}
	switch {
	case kinds["held"] > 0:
		return spelling.Count(kinds["held"], "layer") + " held back"
	case kinds["remote"] > 0:
		return "The last sync failed"
	case s.LastError != "":
		return "A bundle could not be taken in"
	case len(s.Problems) > 0:
		return spelling.Count(len(s.Problems), "problem") + " to see to"
	case s.Conflicts > 0:
		return spelling.Count(s.Conflicts, "conflict") + " to settle"
	case quiet > 0:
		return spelling.Count(quiet, "unit") + " out of touch or failing"
	}
	return ""
}

func (s Status) headline() string {
	isUnit := s.Role == "unit"
	switch trouble := s.trouble(); {
	case trouble != "":
		return trouble
	case s.Layers == 0 && isUnit:
		return "Waiting for the first layers"
	case !isUnit:
		return "Nothing needs you"
	case s.Unsent > 0:
		return spelling.Count(s.Unsent, "edit") + " to send"
	case s.Saving:
		return "Another program is saving"
	case s.Unacknowledged > 0:
		return spelling.Count(s.Unacknowledged, "edit") + " on the way"
	case s.Files != nil && s.Files.Waiting > 0:
		return spelling.Count(s.Files.Waiting, "file") + " to deliver"
	}
	return "Central has all your edits"
}
