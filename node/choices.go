package node

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/tables"
)

// Choice is a way to settle a [Problem], as a button offers it.
type Choice struct {
	Label string `json:"label"`
	// Question, unless empty, is to be asked first.
	Question string `json:"question,omitempty"`
	// Command is satchel's arguments.
	Command []string `json:"command"`
}

// offering returns the problem with the ways to settle it.
func (p Problem) offering(choices ...Choice) Problem {
	p.Choices = choices
	for _, c := range choices {
		p.Remedies = append(p.Remedies, c.Command)
		p.Brief = spelling.WithoutCommands(p.Text)
	}
	return p
}

// releases returns the ways to end a layer's hold, the safest first.
func releases(ly *ledger.Layer) []Choice {
	choice := func(label, question, verb string, options ...string) Choice {
		return Choice{Label: label, Question: fmt.Sprintf(question, ly.Name), Command: append([]string{"layer", verb, ly.Name}, options...)}
	}
	revive := choice("Bring back only the deleted ones",
		"Bring back the deleted features of %s, and send its other changes to everyone?", "discard", "--deletes")
	discard := choice("Put the synced rows back",
		"This undoes all that was changed in %s since the last sync. A copy is saved first. Go on?", "discard")
	confirm := choice("Keep what it holds now", "Send what %s holds now to everyone?", "confirm")
	if strings.Contains(ly.Held, tables.ConfirmReplaces) {
		confirm.Question += " Where that replaces what others have drawn, their edits become conflicts."
	}
	// The reason for a hold names confirm wherever the changes can be taken as they are.
	mayConfirm := strings.Contains(ly.Held, "layer confirm")
	switch {
	case ly.HeldDeletes > 0:
		// A layer that is held for deleted rows alone offers nothing that would undo its other edits.
		return []Choice{
			{Label: "Bring them back", Command: revive.Command},
			choice("Delete them everywhere", "Delete these features of %s at central, and at every unit?", "confirm"),
		}
	case ly.Apart:
		return []Choice{choice("Leave it as it is", "Leave that feature of %s apart from its neighbour?", "confirm")}
	case ly.Dependent && strings.Contains(ly.Held, "layer discard"):
		return []Choice{discard}
	case ly.Dependent || ly.Dropped || ly.Absent && !mayConfirm:
		return nil
	case strings.Contains(ly.Held, "--deletes"):
		return []Choice{revive, discard, confirm}
	case mayConfirm:
		return []Choice{discard, confirm}
	}
	return []Choice{discard}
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
