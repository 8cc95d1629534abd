package nodedir

import (
	"fmt"
	"os"

	"github.com/satchel-sync/satchel/internal/replica"
)

// mark is how far the database had come, as the folder remembers it. It is written
// after a commit, so a database that is behind it was put back from a backup.
type mark struct{ serial, head uint64 }

// markForm has a fixed width, so that one write replaces the whole of another.
const markForm = "%020d %020d\n"

// mark reads the folder's mark. It is zero if the file is missing or damaged.
func (d *Dir) mark() (m mark) {
	text, _ := os.ReadFile(d.Path(markFile))
	if _, err := fmt.Sscanf(string(text), "%d %d\n", &m.serial, &m.head); err != nil {
		return mark{}
	}
	return m
}

// checkMark records a restore if the database is behind the folder's mark.
func (d *Dir) checkMark(db *replica.DB) {
	if m := d.mark(); m.serial > db.Meta.Serial || m.head > db.Meta.Head.Seq {
		db.Meta.SkipSerials(m.serial)
		db.NoticeOwnRestore()
	}
}

// setMark writes the folder's mark. The write may fail, or be overtaken by another process; that only delays the
// notice of a restore.
func (d *Dir) setMark(m mark) {
	if m == (mark{}) || m == d.mark() {
		return
	}
	if f, err := os.OpenFile(d.Path(markFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = fmt.Fprintf(f, markForm, m.serial, m.head)
		_ = f.Close()
	}
}
