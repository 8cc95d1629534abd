package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/node"
)

// standing is the top of a front page: the headline, and a card for each thing that needs a person.
type standing struct {
	Headline  string
	Attention bool
	Cards     []card
}

type card struct {
	Kind, Subject, Title string
	// Text is what is wrong. Advice is what that means, or what to do.
	Text, Advice string
	Remedies     []remedy
}

// remedy is a button that settles a card.
type remedy struct {
	// ID stands for the remedy and for the card as it was shown.
	ID, Label string
	// Question, unless empty, is asked first.
	Question string
	apply    func(context.Context) error
}

func (c *Console) standing(s node.Status) standing {
	result := standing{Headline: s.Headline, Attention: s.NeedsAttention()}
	for _, p := range s.Problems {
		result.Cards = append(result.Cards, c.problemCard(p))
	}
	if s.LastError != "" {
		result.Cards = append(result.Cards, c.errorCard(s.LastError))
	}
	for _, card := range result.Cards {
		for i, r := range card.Remedies {
			card.Remedies[i].ID = digest(card.Subject, card.Text, r.Label)
		}
	}
	return result
}

func (c *Console) errorCard(text string) card {
	dismiss := remedy{Label: "I have seen this", apply: func(context.Context) error {
		c.dir.SetLastError("")
		return nil
	}}
	result := card{Kind: "error", Title: "A bundle was not taken in", Text: c.withFolder(text), Remedies: []remedy{dismiss}}
	result.Advice = "Nothing of it was applied, and nothing is lost: its sender repeats everything until that has arrived."
	if strings.Contains(text, " was refused as damaged: ") {
		result.Title = "A bundle came damaged"
		result.Advice += " If this happens again, try another stick, and eject it before you pull it out."
	}
	return result
}

func (c *Console) problemCard(p node.Problem) card {
	result := card{Kind: p.Kind, Subject: p.Subject, Text: c.withFolder(p.Text)}
	for _, choice := range p.Choices {
		result.Text = p.Brief
		result.Remedies = append(result.Remedies, c.remedyFor(choice, p.Subject))
	}
	switch p.Kind {
	case "dropped":
		result.Title = fmt.Sprintf("Some edits of %s were dropped", p.Subject)
	case "held":
		result.Title = fmt.Sprintf("Layer %s is held back", p.Subject)
		result.Text = strings.TrimPrefix(result.Text, "layer "+p.Subject+" is held: ")
		result.Advice = "None of its edits is sent until this is settled. If you put the table right in QGIS, they all go."
		if len(p.Remedies) == 2 && slices.Contains(p.Remedies[0], "--deletes") {
			result.Advice = "That is most of the layer, so none of its edits is sent until you say whether it was meant. " +
				"Your other edits are kept either way."
		}
	case "remote":
		result.Title = fmt.Sprintf("The last sync with %s failed", p.Subject)
		result.Text = strings.TrimPrefix(result.Text, "the last visit to "+p.Subject+" failed: ")
		result.Advice = "Nothing is lost. The edits stay here, and leave with the next sync that works."
	}
	return result
}

// remedyFor returns the button for a choice.
func (c *Console) remedyFor(choice node.Choice, layer string) remedy {
	return remedy{Label: choice.Label, Question: choice.Question, apply: func(ctx context.Context) error {
		switch command := choice.Command; {
		case command[0] == "repair":
			_, err := c.node.Repair(ctx, node.RepairOptions{})
			return err
		case command[0] == "status":
			return c.node.AcknowledgeLosses(ctx)
		case command[1] == "confirm":
			return c.node.ConfirmLayer(ctx, layer)
		case slices.Contains(command, "--deletes"):
			return c.node.DiscardDeletes(ctx, layer)
		}
		return c.node.DiscardLayer(ctx, layer)
	}}
}

// remedy does what a card's button says, if the card is still as it was shown.
func (c *Console) remedy(w http.ResponseWriter, r *http.Request) error {
	c.settling.Lock()
	defer c.settling.Unlock()
	s, err := c.node.Status(r.Context())
	if err != nil {
		return err
	}
	for _, card := range c.standing(s).Cards {
		if card.Kind != r.PostFormValue("kind") || card.Subject != r.PostFormValue("subject") {
			continue
		}
		err = errors.New("that has changed since the page was shown, so nothing was done; look at it again")
		if i := slices.IndexFunc(card.Remedies, func(m remedy) bool { return m.ID == r.PostFormValue("remedy") }); i >= 0 {
			err = card.Remedies[i].apply(r.Context())
			break
		}
	}
	if err != nil {
		return requestError{status: http.StatusConflict, error: err}
	}
	return redirect(w, "./", nil)
}

// quotedCommand matches a command in a message, with any words which say that it is for another node.
var quotedCommand = lazy.Regexp("(bundle run )?`satchel [^`]*`( there| at central)?")

func (c *Console) withFolder(text string) string {
	folder, _ := filepath.Abs(c.dir.Path("")) // the working folder exists, since the node was opened from it
	return withFolder(text, folder)
}

// withFolder makes a message's commands for the node in a folder work from any other.
func withFolder(text, folder string) string {
	return quotedCommand().ReplaceAllStringFunc(text, func(command string) string {
		rest, here := strings.CutPrefix(command, "`satchel ")
		if !here || !strings.HasSuffix(command, "`") {
			return command
		}
		return "`satchel -C " + spelling.Argument(folder) + " " + rest
	})
}
