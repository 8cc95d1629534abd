package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Stops reports whether central has revoked the owner of a chain.
func (r *Relay) Stops(keys wire.Chain) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revoked.Stops(keys.Invites())
}

// addNotice puts a list in force. The caller holds r.mu.
func (r *Relay) addNotice(n revoked.Notice) {
	r.notices = append(r.notices, n)
	r.revoked = r.revoked.Plus(n.List)
}

func (r *Relay) loadNotices() error {
	names, err := fs.Glob(os.DirFS(r.Path(noticeDir)), "*"+layout.RevocationsSuffix)
	for _, name := range names {
		path := filepath.Join(r.Path(noticeDir), name)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		n, err := revoked.Read(bytes.NewReader(text))
		if err != nil {
			return fmt.Errorf("%s: %w; delete it, and central sends the list again", path, err)
		}
		r.addNotice(n)
	}
	return err
}

// adopt stores a list from central and puts it in force. An earlier list stays if it has entries that
// the new one lacks, since a central that was restored from a backup has forgotten some.
func (r *Relay) adopt(n revoked.Notice) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.revoked.Covers(n.List) {
		return nil
	}
	if err := disk.Write(filepath.Join(r.Path(noticeDir), n.Name()), 0o600, n.Content()); err != nil {
		return err
	}
	earlier := r.notices
	r.notices = []revoked.Notice{n}
	r.revoked = n.List
	for _, o := range earlier {
		if n.Covers(o.List) {
			_ = os.Remove(filepath.Join(r.Path(noticeDir), o.Name())) // it would only repeat n
		} else {
			r.addNotice(o)
		}
	}
	r.changes++
	return nil
}

// readNotices takes central's lists from the box, and notes what they add up to.
func (v *visit) readNotices(ctx context.Context) error {
	for _, f := range slices.Clone(v.files) {
		ours := layout.HoldsRevocations(f.Name) && strings.HasPrefix(strings.ToLower(f.File()), revoked.Stem(v.Network))
		if !ours || !f.Whole() {
			continue
		}
		n, err := v.readNotice(ctx, f)
		if err == nil && n.Network == v.Network {
			v.posted = v.posted.Plus(n.List)
			err = v.adopt(n)
		} else if err == nil || errors.Is(err, revoked.ErrInvalid) {
			// A forged list is deleted. Central goes by the name, and would not write a sound one while it is there.
			v.tellOnce(f, Forged, revoked.ErrInvalid.Error())
			v.files = slices.DeleteFunc(v.files, func(o courier.Bundle) bool { return o.Name == f.Name })
			err = v.courier.Remove(ctx, f)
		}
		if err := v.noteFailure(ctx, f, err); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) readNotice(ctx context.Context, f courier.Bundle) (revoked.Notice, error) {
	if f.Size > revoked.MaxSize {
		return revoked.Notice{}, revoked.ErrInvalid
	}
	in, err := v.courier.Fetch(ctx, f)
	if err != nil {
		return revoked.Notice{}, err
	}
	defer func() { _ = in.Close() }()
	return revoked.Read(in)
}

// postNotices hands the lists on towards the units, where there may be more relays.
func (v *visit) postNotices(ctx context.Context) error {
	v.mu.Lock()
	notices := v.notices
	upToDate := v.posted.Covers(v.revoked)
	v.mu.Unlock()
	if upToDate || v.box.Gives != layout.Up {
		return nil
	}
	return v.courier.Post(ctx, v.files, notices...)
}
