package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

// answeredForm is the last form that settled conflicts, and where that led. A double click sends it twice.
type answeredForm struct {
	form, next string
	at         time.Time
}

// resolve settles the conflicts that a form names, and redirects to the next one or to the list.
func (c *Console) resolve(w http.ResponseWriter, r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return requestError{status: http.StatusBadRequest, error: err}
	}
	c.settling.Lock()
	defer c.settling.Unlock()
	form := digest(r.PostForm)
	if c.answered.form == form && time.Since(c.answered.at) < time.Minute {
		return redirect(w, c.answered.next, nil)
	}
	settle := c.resolveMany
	if r.PostFormValue("shown") != "" {
		settle = c.resolveOne
	}
	next, err := settle(r)
	if refused, ok := errors.AsType[refusal](err); ok {
		return c.showConflict(w, r, r.PostFormValue("id"), string(refused))
	}
	if err != nil {
		return err
	}
	c.answered = answeredForm{form: form, next: next, at: time.Now()}
	return redirect(w, next, nil)
}

// refusal says why a choice on a conflict's page was not saved. The page is shown again with it.
type refusal string

func (r refusal) Error() string { return string(r) }

// resolveOne takes the form of a conflict's page, and returns the address to go on to.
func (c *Console) resolveOne(r *http.Request) (next string, _ error) {
	conflict, err := c.node.PeekConflict(r.Context(), r.PostFormValue("id"))
	if err != nil {
		return "", requestError{status: http.StatusNotFound, error: err}
	}
	if conflict.Resolution != "" {
		return "", refusal("this had been settled already")
	}
	how, err := correctedChoice(r, conflict)
	if err != nil {
		return "", err
	}
	_, err = c.node.Resolve(r.Context(), []string{conflict.ID}, how.AsShown(conflict.ID, r.PostFormValue("shown")))
	if errors.Is(err, node.ErrChanged) {
		return "", refusal("this feature changed while the page was open; here it is as it is now, so please choose again")
	}
	if open, ok := errors.AsType[*node.OpenError](err); ok {
		err = open.Cause
	}
	if err != nil {
		return "", refusal(spelling.WithoutCommands(err.Error()))
	}
	query := filterOf(r).query()
	query.Set("resolved", "1")
	query.Set("which", conflict.ID)
	query.Set("id", r.PostFormValue("next"))
	if r.PostFormValue("next") == "" {
		return link("conflicts", query), nil
	}
	return link("conflict", query), nil
}

// correctedChoice reads the version to keep, and the values that were picked or typed. The form names columns by their
// positions, since a browser may alter an unusual name.
func correctedChoice(r *http.Request, conflict node.Conflict) (how node.Resolution, err error) {
	row := conflict.Rows.Unit
	if row == nil {
		row = conflict.Rows.Base
	}
	var take []string
	for i, cell := range row {
		if r.PostFormValue("column"+strconv.Itoa(i)) == "unit" {
			take = append(take, cell.Column)
		}
	}
	switch {
	case r.PostFormValue("keep") != "picked":
		how, err = choiceOf(r)
	case take == nil:
		how = node.KeepCentral()
	default:
		how = node.Take(take...)
	}
	for i, cell := range row {
		if typed := r.PostFormValue("set" + strconv.Itoa(i)); typed != "" {
			how = how.Set(cell.Column, typed)
		}
	}
	return how, err
}

func choiceOf(r *http.Request) (how node.Resolution, _ error) {
	switch r.PostFormValue("keep") {
	case "central":
		return node.KeepCentral(), nil
	case "unit":
		return node.KeepUnit(), nil
	case "merged":
		return node.KeepMerged(), nil
	case "both":
		return node.KeepBoth(), nil
	}
	return how, requestError{status: http.StatusBadRequest, error: errors.New("say which version to keep")}
}

// resolveMany takes the form of the list, and returns the address to go on to.
func (c *Console) resolveMany(r *http.Request) (next string, _ error) {
	how, err := choiceOf(r)
	if err != nil {
		return "", err
	}
	open, already, err := c.ticked(r)
	if err == nil && r.PostFormValue("keep") == "both" {
		err = c.checkCopyable(r, open)
	}
	if err != nil {
		return "", err
	}
	query := filterOf(r).query()
	query.Set("already", strconv.Itoa(already))
	if len(open) == 0 {
		return link("conflicts", query), nil
	}
	done, err := c.node.Resolve(r.Context(), idsOf(open), how)
	if err != nil {
		text := fmt.Sprintf("%d of %d resolved\n%s", len(done.IDs), len(open), byFeature(err, open))
		return "", requestError{status: http.StatusConflict, error: errors.New(text)}
	}
	query.Set("resolved", strconv.Itoa(len(done.IDs)))
	query.Set("which", open[0].ID)
	return link("conflicts", query), nil
}

// ticked returns the open conflicts among those that the form names, or all under the filter if it asks for that. It counts
// the others.
func (c *Console) ticked(r *http.Request) (open []node.Conflict, already int, err error) {
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	if err != nil {
		return nil, 0, err
	}
	if r.PostFormValue("all") != "" {
		open = filterOf(r).keep(all)
		if digest(idsOf(open)) != r.PostFormValue("listed") {
			err = errors.New("the list has changed since it was shown, so nothing was resolved; look at it again")
			return nil, 0, requestError{status: http.StatusConflict, error: err}
		}
		return open, 0, nil
	}
	ids := r.PostForm["id"]
	if ids == nil {
		return nil, 0, requestError{status: http.StatusBadRequest, error: errors.New("no conflict was ticked; go back, and tick some")}
	}
	open = slices.DeleteFunc(all, func(c node.Conflict) bool { return !slices.Contains(ids, c.ID) })
	return open, len(ids) - len(open), nil
}

// checkCopyable looks at the rows as they are now, which the list does not.
func (c *Console) checkCopyable(r *http.Request, list []node.Conflict) error {
	for _, listed := range list {
		conflict, err := c.node.PeekConflict(r.Context(), listed.ID)
		if err != nil {
			return err
		}
		if !conflict.Copyable {
			err = fmt.Errorf("%s %s cannot be kept in both versions, so nothing was resolved; keep one side of that, or untick it",
				conflict.Layer, conflict.Key)
			return requestError{status: http.StatusConflict, error: err}
		}
	}
	return nil
}

// byFeature returns the error of [node.Node.Resolve] with features in place of the conflicts' ids, which no page shows.
func byFeature(err error, list []node.Conflict) string {
	var pairs []string
	for _, c := range list {
		pairs = append(pairs, "conflict "+c.ID, fmt.Sprintf("The edit of %s %s by %s", c.Layer, c.Key, c.Unit))
	}
	return strings.NewReplacer(pairs...).Replace(err.Error())
}
