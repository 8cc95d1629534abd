package nodedir

import (
	"fmt"
	"os"

	"github.com/satchel-sync/satchel/internal/replica"
)

// mark is how far the database had come, as the folder remembers it. It is written
// after a commit, so a database that is behind it was put back from a backup.
type mark struct{ serial, head uint64 }

// The width is fixed, so that one write replaces the whole of another.
const markForm = "%020d %020d\n"

func (s *Dir) mark() (m mark) {
	text, _ := os.ReadFile(s.Path(markFile))
	if _, err := fmt.Sscanf(string(text), "%d %d\n", &m.serial, &m.head); err != nil {
		return mark{}
	}
	return m
}

func (s *Dir) checkMark(db *replica.DB) {
	if m := s.mark(); m.serial > db.Meta.Serial || m.head > db.Meta.Head.Seq {
		db.Meta.SkipSerials(m.serial)
		db.NoticeOwnRestore()
	}
}

// setMark may fail, or be overtaken by another process. That only delays the notice of a restore.
func (s *Dir) setMark(m mark) {
	if m == (mark{}) || m == s.mark() {
		return
	}
	if f, err := os.OpenFile(s.Path(markFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = fmt.Fprintf(f, markForm, m.serial, m.head)
		_ = f.Close()
	}
}
