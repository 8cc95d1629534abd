package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A call of [Files.PlaceAll] holds the database's lock, so it stops after this many bytes or files.
const (
	placeBytes = 32 << 20
	placeFiles = 200
)

// placer is the state of one call of [Files.PlaceAll].
type placer struct {
	*Files
	// sources says where the contents are that the present batch of names needs.
	sources map[wire.Sum]Source
	// bytes and count measure the files that were written so far.
	bytes, count int64
	notices      []string
}

// PlaceAll puts files under the names that rows give them, and records which are missing. It takes the touched names
// after from. If it stops early it returns the last that it took, and the caller passes that to the next call;
// otherwise it returns "". notices are things to tell people. Its writes to the disk are not undone with the
// transaction, and are safe to repeat.
func (fl *Files) PlaceAll(from string) (last string, notices []string) {
	pl := &placer{Files: fl}
	defer fl.touchWaitingNames()
	fl.replayLog()
	for names := range fl.touchedNames(from) {
		pl.sources = fl.Locate(fl.notInPlace(names))
		for _, n := range names {
			pl.placeName(n)
			if pl.bytes >= placeBytes || pl.count >= placeFiles {
				return n.key, pl.notices
			}
		}
		fl.touchWaitingNames()
	}
	return "", pl.notices
}

// notInPlace returns the contents that cells are bound to, and that their paths do not hold.
func (fl *Files) notInPlace(names []*citedName) (sums []wire.Sum) {
	for _, n := range names {
		for _, c := range n.citations {
			if !c.Bound || c.Fault != "" {
				continue
			}
			f, _ := fl.look(c.Path)
			if f == nil || f.Sum != c.Sum {
				sums = append(sums, c.Sum)
			}
		}
	}
	return sums
}

// placeName puts in place the files that one name's cells are bound to, and records what is still missing.
func (pl *placer) placeName(n *citedName) {
	// A change that no seal has seen yet must not be pushed aside.
	unsealed := pl.mustWait(n) || n.anyCitation(func(c ledger.Citation) bool {
		if c.Fault != "" {
			return false
		}
		f, _ := pl.look(c.Path)
		return pl.shouldBind(n, c, f) && (c.Bound || f.Was == wire.Sum{})
	})
	var m *Missing
	// Rows come first, since a conflict's file takes the name only if a row gives it that.
	slices.SortStableFunc(n.citations, func(a, b ledger.Citation) int {
		return cmp.Compare(state.Flag(a.Conflict), state.Flag(b.Conflict))
	})
	for _, c := range n.citations {
		done, err := pl.supply(n, c, !unsealed && !pl.Preview)
		if done {
			continue
		}
		// The record describes the first citation with a fault, or else the first that lacks its file.
		if m == nil || err != nil && m.Fault == "" {
			var wanted []wire.Sum
			if m != nil {
				wanted = m.Wanted
			}
			m = &Missing{
				Text: c.Text, Row: n.rows[c], Layer: c.Layer.ID, Path: c.Path,
				Unbound: !c.Bound, Own: c.Own, Wanted: wanted,
			}
			if err != nil {
				m.Fault = err.Error()
			}
		}
		if c.Bound && c.Fault == "" && !slices.Contains(m.Wanted, c.Sum) {
			m.Wanted = append(m.Wanted, c.Sum)
		}
	}
	if m != nil && m.Unbound && m.Own && pl.state.Get(state.KeyMissing+n.key) == "" {
		pl.logEvent(fileEvent{Awaited: []byte(n.key + state.Num32(m.Layer) + m.Row)})
	}
	if m != nil && m.Fault == "" {
		f, _ := pl.look(m.Path)
		m.Absent = f == nil
		m.Taken = f != nil && n.anyCitation(func(o ledger.Citation) bool { return o.Bound && o.Sum == f.Sum })
	}
	pl.record(n.key, m, unsealed)
	if !unsealed {
		pl.Citations.Settle(n.key)
	}
}

// record replaces the record of what a name lacks with m, which is nil if it lacks nothing. unsealed says that the
// name's file has a change that no seal has seen.
func (pl *placer) record(name string, m *Missing, unsealed bool) {
	old := pl.missing(name)
	if old != nil {
		pl.Meta.CountMissing(-1)
		for _, key := range sumKeys(state.KeyWanted, old.Wanted) {
			pl.state.Put(key+name, "")
		}
		pl.state.Put(state.KeyMissing+name, "")
	}
	if m == nil {
		return
	}
	pl.Meta.CountMissing(1)
	// The next seal must still see that the file has turned up.
	m.Absent = m.Absent || unsealed && old != nil && old.Absent
	pl.state.Put(state.KeyMissing+name, state.Encode(pl.state, m))
	for _, sum := range m.Wanted {
		want := wantLacked
		if _, ok := pl.sources[sum]; ok {
			want = wantHere
		}
		pl.state.Put(state.KeyWanted+string(sum[:])+name, want)
	}
	const mostNotices = 10
	needsPerson := m.Fault != "" || m.Unbound && m.Own && m.Absent
	isNews := old == nil || old.Fault != m.Fault
	if needsPerson && isNews && len(pl.notices) < mostNotices {
		pl.notices = append(pl.notices, pl.Report(m))
	}
}

var errShared = errors.New("two rows give that name to different files, and the table refuses a longer one")

// supply reports whether the cells of c have their file. If they do not and mayWrite is true, it first tries to put
// the file there. An error says why a person is needed.
func (pl *placer) supply(n *citedName, c ledger.Citation, mayWrite bool) (bool, error) {
	if c.Fault != "" {
		return false, errors.New(c.Fault)
	}
	p := pl.dirs().Spell(c.Path)
	there, err := pl.lookAt(p)
	if c.Conflict && (there == nil || there.Sum != c.Sum) {
		p = pl.dirs().Spell(c.Path.Aside(c.Sum))
		there, err = pl.lookAt(p)
	}
	source, available := pl.sources[c.Sum]
	rowHasIt := func(o ledger.Citation) bool { return !o.Conflict && o.Sum == there.Sum }
	switch {
	case err != nil || !c.Bound:
		return false, err
	case there != nil && there.Sum == c.Sum:
		if !there.Cited {
			pl.logContent(p, c.Sum)
			pl.amendFile(p, func(f *DiskFile) { f.Cited = true })
		}
		return true, nil
	case there != nil && (c.Conflict || n.anyCitation(rowHasIt)):
		// The file is spoken for. A unit hears from central which of the two is renamed.
		if pl.IsCentral() && !c.Conflict {
			err = errShared
		}
		return false, err
	case !available || !mayWrite:
		return false, nil
	default:
		err := pl.place(source, p, there)
		if errors.Is(err, filedir.ErrChanged) {
			pl.Distrust(source)
			delete(pl.sources, c.Sum)
			return false, nil
		}
		return err == nil, err
	}
}

// asideFor returns a free name for the file there, which is at p and is about to be replaced. It returns the zero
// path if there is no such file, or if its content is kept under an alias already.
func (pl *placer) asideFor(p filedir.Path, there *DiskFile) (filedir.Path, error) {
	if there == nil {
		return filedir.Path{}, nil
	}
	for {
		p = pl.dirs().Spell(p.Aside(there.Sum))
		f, err := pl.lookAt(p)
		switch {
		case err != nil:
			return filedir.Path{}, err
		case f == nil:
			return p, nil
		case f.Sum == there.Sum:
			return filedir.Path{}, nil
		}
	}
}

// place copies source to p, and keeps what was there beside it.
func (pl *placer) place(source Source, p filedir.Path, there *DiskFile) error {
	aside, err := pl.asideFor(p, there)
	if err != nil {
		return err
	}
	content, err := source.Read(pl.dirs())
	if err != nil {
		return filedir.ErrChanged
	}
	pl.Progress.Start("storing "+p.String(), source.Size)
	checked := filedir.Checked(progress.Reader(pl.Progress, content), source.Sum)
	err = pl.dirs().Write(p, aside, checked)
	_ = content.Close() // it was only read
	pl.bytes += source.Size
	pl.count++
	if err != nil {
		return err
	}
	now := pl.placed(p, source.Sum, source.Size)
	now.Former = there.formerAfter(now.Sum)
	pl.logContent(p, now.Sum)
	pl.noteFile(there, now)
	if aside != (filedir.Path{}) {
		moved := &DiskFile{Path: aside, Size: there.Size, Modified: there.Modified, Sum: there.Sum, Cited: there.Cited}
		pl.noteFile(nil, moved)
		pl.sources[there.Sum] = Source{Sum: there.Sum, Path: aside, Size: there.Size}
		if !there.Cited {
			notice := fmt.Sprintf("a row's file has arrived as %s; the other file of that name is now %s", p, aside)
			pl.notices = append(pl.notices, notice)
		}
	}
	pl.sources[source.Sum] = Source{Sum: source.Sum, Path: p, Size: source.Size}
	pl.Place.Inbox.Remove(source.Sum)
	return nil
}

// placed returns the record for a file that was just written to p.
func (pl *placer) placed(p filedir.Path, sum wire.Sum, size int64) *DiskFile {
	f := &DiskFile{Path: p, Size: size, Sum: sum, Cited: true}
	if info, err := pl.dirs().Stat(p); err == nil {
		f.Modified = pl.dirs().Version(p, info)
	}
	return f
}
