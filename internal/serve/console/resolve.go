package console

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/satchel-sync/satchel/node"
)

// resolve settles the conflicts that a form names, and redirects to the next one or to the list.
func (c *Console) resolve(w http.ResponseWriter, r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return requestError{status: http.StatusBadRequest, error: err}
	}
	ids, err := c.chosen(r)
	if err != nil {
		return err
	}
	how, err := c.resolution(r, ids)
	if err != nil {
		return requestError{status: http.StatusBadRequest, error: err}
	}
	f := filterOf(r)
	shown := r.PostFormValue("shown")
	if shown != "" {
		how = how.AsShown(ids[0], shown)
	}
	done, err := c.node.Resolve(r.Context(), ids, how)
	if errors.Is(err, node.ErrChanged) && len(ids) == 1 {
		return redirect(w, "conflict", url.Values{"layer": {f.Layer}, "unit": {f.Unit}, "id": ids, "stale": {"1"}})
	}
	if err != nil {
		progress := fmt.Errorf("%d of %d resolved", len(done.IDs), len(ids))
		return requestError{status: http.StatusConflict, error: errors.Join(progress, err)}
	}
	page := "conflicts"
	if r.PostFormValue("next") != "" {
		page = "conflict"
	}
	return redirect(w, page, url.Values{
		"layer":    {f.Layer},
		"unit":     {f.Unit},
		"id":       {r.PostFormValue("next")},
		"resolved": {strconv.Itoa(len(done.IDs))},
		"which":    ids[:1],
	})
}

// chosen returns the ids of the ticked conflicts, or of all under the filter if the form asks for that.
func (c *Console) chosen(r *http.Request) (ids []string, err error) {
	if r.PostFormValue("all") == "" {
		ids = r.PostForm["id"]
		if ids == nil {
			err = requestError{
				status: http.StatusBadRequest,
				error:  errors.New("no conflict was ticked; go back, and tick some"),
			}
		}
		return ids, err
	}
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	listed := filterOf(r).keep(all)
	for _, conflict := range listed {
		ids = append(ids, conflict.ID)
	}
	if err == nil && digest(listed) != r.PostFormValue("listed") {
		err = requestError{
			status: http.StatusConflict,
			error:  errors.New("the list has changed since it was shown, so nothing was resolved; look at it again"),
		}
	}
	return ids, err
}

// resolution reads from the form which version to keep.
func (c *Console) resolution(r *http.Request, ids []string) (how node.Resolution, _ error) {
	switch r.PostFormValue("keep") {
	case "central":
		return node.KeepCentral(), nil
	case "unit":
		return node.KeepUnit(), nil
	case "both":
		for _, id := range ids {
			conflict, err := c.node.PeekConflict(r.Context(), id)
			if err != nil {
				return how, err
			}
			if conflict.Rows.Unit == nil || conflict.Rows.Current == nil {
				return how, fmt.Errorf("only one side has %s %s, so nothing was resolved; "+
					"keep one side of that, or untick it", conflict.Layer, conflict.Key)
			}
		}
		return node.KeepBoth(), nil
	case "picked":
		conflict, err := c.node.PeekConflict(r.Context(), ids[0])
		if err != nil {
			return how, err
		}
		// The form names columns by their positions, since a browser may alter an unusual name.
		var take []string
		for i, cell := range conflict.Rows.Unit {
			if r.PostFormValue("column"+strconv.Itoa(i)) == "unit" {
				take = append(take, cell.Column)
			}
		}
		if take == nil {
			return node.KeepCentral(), nil
		}
		return node.Take(take...), nil
	}
	return how, errors.New("say which version to keep")
}

// digest returns a hash of the conflicts' ids, by which a later request can tell that the list has changed.
func digest(list []node.Conflict) string {
	sum := sha256.New()
	for _, c := range list {
		sum.Write([]byte(c.ID))
	}
	return hex.EncodeToString(sum.Sum(nil))
}
