package node

import (
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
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

// releases returns the commands that can end a layer's hold, the safest first.
func releases(ly *ledger.Layer) (commands [][]string) {
	// The reason for a hold names confirm wherever the changes can be taken as they are.
	mayConfirm := strings.Contains(ly.Held, "layer confirm")
	switch {
	case ly.HeldDeletes > 0:
		commands = append(commands, []string{"layer", "discard", ly.Name, "--deletes"})
	case ly.Dependent || ly.Dropped || ly.Absent && !mayConfirm:
		return nil
	case strings.Contains(ly.Held, "--deletes"):
		commands = append(commands, []string{"layer", "discard", ly.Name, "--deletes"}, []string{"layer", "discard", ly.Name})
	default:
		commands = append(commands, []string{"layer", "discard", ly.Name})
	}
	if mayConfirm {
		commands = append(commands, []string{"layer", "confirm", ly.Name})
	}
	return commands
}

// withLayerNamed returns why a layer is held, with each command in it complete, so that it works as typed.
func withLayerNamed(ly *ledger.Layer) string {
	var pairs []string
	for _, command := range []string{"`satchel layer confirm", "`satchel layer discard"} {
		whole := command + " " + spelling.Argument(ly.Name)
		pairs = append(pairs, command+"`", whole+"`", command+" "+ly.Name, whole)
	}
	return strings.NewReplacer(pairs...).Replace(ly.Held)
}
