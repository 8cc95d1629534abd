package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A call of Shelve holds the database's lock, so it stops after this many bytes or files.
const (
	shelveBytes = 32 << 20
	shelveFiles = 200
)

// shelver is one call of Shelve.
type shelver struct {
	*Ledger
	sources      map[wire.Sum]Source
	bytes, count int64
	notices      []string
}

// Shelve puts files under the names that rows give them, and records which are missing. It
// takes the names after from, and returns the last if there may be more, with things to tell people.
// Its writes to the disk are not undone with the transaction, and are safe to repeat.
func (l *Ledger) Shelve(from string) (last string, notices []string) {
	s := &shelver{Ledger: l}
	defer l.announce()
	l.replayFiles()
	for names := range l.untended(from) {
		var sums []wire.Sum
		for _, n := range names {
			for _, c := range n.citations {
				if c.bound && c.fault == "" {
					if f, _ := l.look(c.path); f == nil || f.Sum != c.sum {
						sums = append(sums, c.sum)
					}
				}
			}
		}
		s.sources = l.Locate(sums)
		for _, n := range names {
			if s.tend(n); s.bytes >= shelveBytes || s.count >= shelveFiles {
				return n.key, s.notices
			}
		}
		l.announce()
	}
	return "", s.notices
}

func (s *shelver) tend(n *fileName) {
	// A change that no seal has seen yet must not be pushed aside.
	unsealed := s.waits(n) || n.is(func(c citation) bool {
		if c.fault != "" {
			return false
		}
		f, _ := s.look(c.path)
		return s.binds(n, c, f) && (c.bound || f.Was == wire.Sum{})
	})
	var m *Missing
	// Rows come first, since a conflict's file takes the name only if a row gives it that.
	slices.SortStableFunc(n.citations, func(a, b citation) int { return cmp.Compare(flag(a.conflict), flag(b.conflict)) })
	for _, c := range n.citations {
		done, err := s.supply(n, c, !unsealed && !s.Glance)
		if done {
			continue
		}
		if m == nil || err != nil && m.Fault == "" {
			m = &Missing{Text: c.text, Row: n.rows[c], Layer: c.layer.ID, Path: c.path, Unbound: !c.bound, Own: c.own, Wanted: cmp.Or(m, &Missing{}).Wanted}
			if err != nil {
				m.Fault = err.Error()
			}
		}
		if c.bound && c.fault == "" && !slices.Contains(m.Wanted, c.sum) {
			m.Wanted = append(m.Wanted, c.sum)
		}
	}
	if m != nil && m.Unbound && m.Own && s.state.get(keyMissing+n.key) == "" {
		s.logFile(fileEvent{Awaited: []byte(n.key + be32(m.Layer) + m.Row)})
	}
	if m != nil && m.Fault == "" {
		f, _ := s.look(m.Path)
		m.Absent, m.Taken = f == nil, f != nil && n.is(func(o citation) bool { return o.bound && o.sum == f.Sum })
	}
	if s.record(n.key, m, unsealed); !unsealed {
		s.state.put(keyUntended+n.key, "")
	}
}

func (s *shelver) record(name string, m *Missing, unsealed bool) {
	old := decode[Missing](s.Ledger, s.state.get(keyMissing+name))
	if old != nil {
		s.Meta.Missing--
		for _, key := range sumKeys(keyWanted, old.Wanted) {
			s.state.put(key+name, "")
		}
		s.state.put(keyMissing+name, "")
	}
	if m == nil {
		return
	}
	s.Meta.Missing++
	// The next seal must still see that the file has turned up.
	m.Absent = m.Absent || unsealed && old != nil && old.Absent
	s.state.put(keyMissing+name, encode(s.Ledger, m))
	for _, sum := range m.Wanted {
		want := wantLacked
		if _, ok := s.sources[sum]; ok {
			want = wantHere
		}
		s.state.put(keyWanted+string(sum[:])+name, want)
	}
	const mostNotices = 10
	if (m.Fault != "" || m.Unbound && m.Own && m.Absent) && (old == nil || old.Fault != m.Fault) && len(s.notices) < mostNotices {
		s.notices = append(s.notices, s.Report(m))
	}
}

var errShared = errors.New("two rows give that name to different files, and the table refuses a longer one")

// supply reports whether cells have their file, once it has done what it may to that end.
func (s *shelver) supply(n *fileName, c citation, mayWrite bool) (bool, error) {
	if c.fault != "" {
		return false, errors.New(c.fault)
	}
	p := s.shelf().Spell(c.path)
	there, err := s.lookAt(p)
	if c.conflict && (there == nil || there.Sum != c.sum) {
		p = s.shelf().Spell(c.path.Aside(c.sum))
		there, err = s.lookAt(p)
	}
	switch source, ok := s.sources[c.sum]; {
	case err != nil || !c.bound:
		return false, err
	case there != nil && there.Sum == c.sum:
		if !there.Cited {
			s.logContent(p, c.sum)
			s.amendFile(p, func(f *diskFile) { f.Cited = true })
		}
		return true, nil
	case there != nil && (c.conflict || n.is(func(o citation) bool { return !o.conflict && o.sum == there.Sum })):
		// The file is spoken for. A unit hears from central which of the two is renamed.
		if s.IsCentral() && !c.conflict {
			err = errShared
		}
		return false, err
	case !ok || !mayWrite:
		return false, nil
	default:
		err := s.place(source, p, there)
		if errors.Is(err, filedir.ErrChanged) {
			s.Distrust(source)
			delete(s.sources, c.sum)
			return false, nil
		}
		return err == nil, err
	}
}

// place copies source to p, and keeps what was there beside it.
func (s *shelver) place(source Source, p filedir.Path, there *diskFile) error {
	var aside filedir.Path
	for spare := p; there != nil; {
		spare = s.shelf().Spell(spare.Aside(there.Sum))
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
	content, err := source.Read(s.shelf())
	if err != nil {
		return filedir.ErrChanged
	}
	s.Progress.Start("storing "+p.String(), source.Size)
	checked := filedir.Checked(progress.Reader(s.Progress, content), source.Sum)
	err = s.shelf().Write(p, aside, checked)
	_ = content.Close() // it was only read
	if s.bytes, s.count = s.bytes+source.Size, s.count+1; err != nil {
		return err
	}
	now := s.placed(p, source.Sum, source.Size)
	now.Former = there.formerAnd(now.Sum)
	s.logContent(p, now.Sum)
	if s.noteFile(there, now); aside != (filedir.Path{}) {
		s.noteFile(nil, &diskFile{Path: aside, Size: there.Size, Modified: there.Modified, Sum: there.Sum, Cited: there.Cited})
		if s.sources[there.Sum] = (Source{there.Sum, aside, there.Size}); !there.Cited {
			s.notices = append(s.notices, fmt.Sprintf("a row's file has arrived as %s; the other file of that name is now %s", p, aside))
		}
	}
	s.sources[source.Sum] = Source{source.Sum, p, source.Size}
	s.Place.Inbox.Remove(source.Sum)
	return nil
}

func (s *shelver) placed(p filedir.Path, sum wire.Sum, size int64) *diskFile {
	f := &diskFile{Path: p, Size: size, Sum: sum, Cited: true}
	if info, err := s.shelf().Stat(p); err == nil {
		f.Modified = info.ModTime().UnixNano()
	}
	return f
}

// pruneInbox drops the files that no row has asked for. If one does later, they are sent again.
func (l *Ledger) pruneInbox(cutoff time.Time) {
	for sum := range l.Place.Inbox.Sums() {
		wanted := false
		for range l.state.scan(keyWanted + string(sum[:])) {
			wanted = true
		}
		if info := l.Place.Inbox.Stat(sum); !wanted && info != nil && info.ModTime().Before(cutoff) {
			l.Place.Inbox.Remove(sum)
		}
	}
}
