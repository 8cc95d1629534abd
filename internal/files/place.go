package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A call of Shelve holds the database's lock, so it stops after this many bytes or files.
const (
	placeBytes = 32 << 20
	placeFiles = 200
)

// placer is one call of Shelve.
type placer struct {
	*Files
	sources      map[wire.Sum]Source
	bytes, count int64
	notices      []string
}

// PlaceAll puts files under the names that rows give them, and records which are missing. It
// takes the names after from, and returns the last if there may be more, with things to tell people.
// Its writes to the disk are not undone with the transaction, and are safe to repeat.
func (fl *Files) PlaceAll(from string) (last string, notices []string) {
	s := &placer{Files: fl}
	defer fl.announce()
	fl.replayFiles()
	for names := range fl.touchedNames(from) {
		var sums []wire.Sum
		for _, n := range names {
			for _, c := range n.citations {
				if c.Bound && c.Fault == "" {
					if f, _ := fl.look(c.Path); f == nil || f.Sum != c.Sum {
						sums = append(sums, c.Sum)
					}
				}
			}
		}
		s.sources = fl.Locate(sums)
		for _, n := range names {
			s.tend(n)
			if s.bytes >= placeBytes || s.count >= placeFiles {
				return n.key, s.notices
			}
		}
		fl.announce()
	}
	return "", s.notices
}

func (s *placer) tend(n *fileName) {
	// A change that no seal has seen yet must not be pushed aside.
	unsealed := s.waits(n) || n.is(func(c ledger.Citation) bool {
		if c.Fault != "" {
			return false
		}
		f, _ := s.look(c.Path)
		return s.binds(n, c, f) && (c.Bound || f.Was == wire.Sum{})
	})
	var m *Missing
	// Rows come first, since a conflict's file takes the name only if a row gives it that.
	slices.SortStableFunc(n.citations, func(a, b ledger.Citation) int { return cmp.Compare(state.Flag(a.Conflict), state.Flag(b.Conflict)) })
	for _, c := range n.citations {
		done, err := s.supply(n, c, !unsealed && !s.Preview)
		if done {
			continue
		}
		if m == nil || err != nil && m.Fault == "" {
			m = &Missing{Text: c.Text, Row: n.rows[c], Layer: c.Layer.ID, Path: c.Path, Unbound: !c.Bound, Own: c.Own, Wanted: cmp.Or(m, &Missing{}).Wanted}
			if err != nil {
				m.Fault = err.Error()
			}
		}
		if c.Bound && c.Fault == "" && !slices.Contains(m.Wanted, c.Sum) {
			m.Wanted = append(m.Wanted, c.Sum)
		}
	}
	if m != nil && m.Unbound && m.Own && s.state.Get(state.KeyMissing+n.key) == "" {
		s.logFile(fileEvent{Awaited: []byte(n.key + state.Num32(m.Layer) + m.Row)})
	}
	if m != nil && m.Fault == "" {
		f, _ := s.look(m.Path)
		m.Absent, m.Taken = f == nil, f != nil && n.is(func(o ledger.Citation) bool { return o.Bound && o.Sum == f.Sum })
	}
	s.record(n.key, m, unsealed)
	if !unsealed {
		s.Citations.Settle(n.key)
	}
}

func (s *placer) record(name string, m *Missing, unsealed bool) {
	old := state.Decode[Missing](s.state, s.state.Get(state.KeyMissing+name))
	if old != nil {
		s.Meta.CountMissing(-1)
		for _, key := range sumKeys(state.KeyWanted, old.Wanted) {
			s.state.Put(key+name, "")
		}
		s.state.Put(state.KeyMissing+name, "")
	}
	if m == nil {
		return
	}
	s.Meta.CountMissing(1)
	// The next seal must still see that the file has turned up.
	m.Absent = m.Absent || unsealed && old != nil && old.Absent
	s.state.Put(state.KeyMissing+name, state.Encode(s.state, m))
	for _, sum := range m.Wanted {
		want := wantLacked
		if _, ok := s.sources[sum]; ok {
			want = wantHere
		}
		s.state.Put(state.KeyWanted+string(sum[:])+name, want)
	}
	const mostNotices = 10
	if (m.Fault != "" || m.Unbound && m.Own && m.Absent) && (old == nil || old.Fault != m.Fault) && len(s.notices) < mostNotices {
		s.notices = append(s.notices, s.Report(m))
	}
}

var errShared = errors.New("two rows give that name to different files, and the table refuses a longer one")

// supply reports whether cells have their file, once it has done what it may to that end.
func (s *placer) supply(n *fileName, c ledger.Citation, mayWrite bool) (bool, error) {
	if c.Fault != "" {
		return false, errors.New(c.Fault)
	}
	p := s.dirs().Spell(c.Path)
	there, err := s.lookAt(p)
	if c.Conflict && (there == nil || there.Sum != c.Sum) {
		p = s.dirs().Spell(c.Path.Aside(c.Sum))
		there, err = s.lookAt(p)
	}
	switch source, ok := s.sources[c.Sum]; {
	case err != nil || !c.Bound:
		return false, err
	case there != nil && there.Sum == c.Sum:
		if !there.Cited {
			s.logContent(p, c.Sum)
			s.amendFile(p, func(f *DiskFile) { f.Cited = true })
		}
		return true, nil
	case there != nil && (c.Conflict || n.is(func(o ledger.Citation) bool { return !o.Conflict && o.Sum == there.Sum })):
		// The file is spoken for. A unit hears from central which of the two is renamed.
		if s.IsCentral() && !c.Conflict {
			err = errShared
		}
		return false, err
	case !ok || !mayWrite:
		return false, nil
	default:
		err := s.place(source, p, there)
		if errors.Is(err, filedir.ErrChanged) {
			s.Distrust(source)
			delete(s.sources, c.Sum)
			return false, nil
		}
		return err == nil, err
	}
}

// place copies source to p, and keeps what was there beside it.
func (s *placer) place(source Source, p filedir.Path, there *DiskFile) error {
	var aside filedir.Path
	for spare := p; there != nil; {
		spare = s.dirs().Spell(spare.Aside(there.Sum))
		f, err := s.lookAt(spare)
		if err != nil {
			return err
		}
		if f == nil {
			aside = spare
		}
		if f == nil || f.Sum == there.Sum {
			break
		}
	}
	content, err := source.Read(s.dirs())
	if err != nil {
		return filedir.ErrChanged
	}
	s.Progress.Start("storing "+p.String(), source.Size)
	checked := filedir.Checked(progress.Reader(s.Progress, content), source.Sum)
	err = s.dirs().Write(p, aside, checked)
	_ = content.Close() // it was only read
	s.bytes, s.count = s.bytes+source.Size, s.count+1
	if err != nil {
		return err
	}
	now := s.placed(p, source.Sum, source.Size)
	now.Former = there.formerAnd(now.Sum)
	s.logContent(p, now.Sum)
	s.noteFile(there, now)
	if aside != (filedir.Path{}) {
		s.noteFile(nil, &DiskFile{Path: aside, Size: there.Size, Modified: there.Modified, Sum: there.Sum, Cited: there.Cited})
		s.sources[there.Sum] = (Source{Sum: there.Sum, Path: aside, Size: there.Size})
		if !there.Cited {
			s.notices = append(s.notices, fmt.Sprintf("a row's file has arrived as %s; the other file of that name is now %s", p, aside))
		}
	}
	s.sources[source.Sum] = Source{Sum: source.Sum, Path: p, Size: source.Size}
	s.Place.Inbox.Remove(source.Sum)
	return nil
}

func (s *placer) placed(p filedir.Path, sum wire.Sum, size int64) *DiskFile {
	f := &DiskFile{Path: p, Size: size, Sum: sum, Cited: true}
	if info, err := s.dirs().Stat(p); err == nil {
		f.Modified = info.ModTime().UnixNano()
	}
	return f
}

// PruneInbox drops the files that no row has asked for. If one does later, they are sent again.
func (fl *Files) PruneInbox(cutoff time.Time) {
	for sum := range fl.Place.Inbox.Sums() {
		wanted := false
		for range fl.state.Scan(state.KeyWanted + string(sum[:])) {
			wanted = true
		}
		if info := fl.Place.Inbox.Stat(sum); !wanted && info != nil && info.ModTime().Before(cutoff) {
			fl.Place.Inbox.Remove(sum)
		}
	}
}
