package nodedir

import (
	"os"
	"path/filepath"
	"time"

	"github.com/satchel-sync/satchel/internal/system/disk"
)

// Remote is a named box, as the config holds it.
type Remote struct {
	Name  string   `json:"name"`
	Box   string   `json:"box"`
	Units []string `json:"units,omitempty"`
	BoxOptions
}

// BoxOptions is the stored form of node.BoxOptions. The two are converted into each other, so their fields must
// match.
type BoxOptions struct {
	MaxSize             int64  `json:"max_size,omitempty"`
	Parity              int    `json:"parity,omitempty"`
	LimitRate           int64  `json:"limit_rate,omitempty"`
	RowsOnly            bool   `json:"rows_only,omitempty"`
	FileBudget          int64  `json:"file_budget,omitempty"`
	CAFile              string `json:"ca_file,omitempty"`
	Endpoint            string `json:"endpoint,omitempty"`
	Profile             string `json:"profile,omitempty"`
	InstanceCredentials bool   `json:"instance_credentials,omitempty"`
}

// Remotes returns the node's remotes. It reads the config afresh, so that a running server sees changes.
func (d *Dir) Remotes() ([]Remote, error) {
	c, err := nodeConfig(d.path)
	return c.Remotes, err
}

// SetRemotes replaces the node's remotes.
func (d *Dir) SetRemotes(remotes []Remote) error {
	c, err := nodeConfig(d.path)
	if err != nil {
		return err
	}
	c.Remotes = remotes
	return writeJSON(d.Path(configFile), c)
}

// Visits is how the visits to a remote have gone. It is kept in the folder, since
// each of several servers has a link of its own.
type Visits struct {
	Succeeded time.Time `json:"succeeded,omitzero"`
	// Failures counts the failed visits since the last success, and Error says why the latest failed.
	Failures int    `json:"failures,omitempty"`
	Error    string `json:"error,omitempty"`
}

// VisitLog is the folder with the [Visits] of each remote.
type VisitLog struct {
	path string
	now  func() time.Time
}

// VisitLog returns the node's.
func (d *Dir) VisitLog() VisitLog { return VisitLog{path: d.Path(visitDir), now: d.now} }

func (l VisitLog) file(remote string) string {
	return filepath.Join(l.path, disk.Hashed(remote)+".json")
}

// Of returns the record of a remote, which is empty before the first visit.
func (l VisitLog) Of(remote string) (v Visits) {
	_ = readJSON(l.file(remote), &v)
	return v
}

// Record notes how a visit ended. It is only a report, so failing to write it fails nothing else.
func (l VisitLog) Record(remote string, failure error) {
	v := Visits{Succeeded: l.now().UTC().Truncate(time.Second)}
	if failure != nil {
		v = l.Of(remote)
		v.Failures++
		v.Error = failure.Error()
	}
	_ = os.MkdirAll(l.path, 0o700)
	_ = writeJSON(l.file(remote), v)
}

// Forget drops the record of a remote.
func (l VisitLog) Forget(remote string) { _ = os.Remove(l.file(remote)) }
