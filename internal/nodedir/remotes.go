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

// BoxOptions is package node's type of that name, which it converts.
type BoxOptions struct {
	MaxSize             int64  `json:"max_size,omitempty"`
	LimitRate           int64  `json:"limit_rate,omitempty"`
	RowsOnly            bool   `json:"rows_only,omitempty"`
	FileBudget          int64  `json:"file_budget,omitempty"`
	CAFile              string `json:"ca_file,omitempty"`
	Endpoint            string `json:"endpoint,omitempty"`
	Profile             string `json:"profile,omitempty"`
	InstanceCredentials bool   `json:"instance_credentials,omitempty"`
}

// Remotes reads the config afresh, so that a server sees changes.
func (s *Dir) Remotes() ([]Remote, error) {
	c, err := nodeConfig(s.dir)
	return c.Remotes, err
}

// SetRemotes replaces them.
func (s *Dir) SetRemotes(remotes []Remote) error {
	c, err := nodeConfig(s.dir)
	if err != nil {
		return err
	}
	c.Remotes = remotes
	return writeJSON(s.Path(configFile), c)
}

// Visits is how the visits to a remote have gone. It is kept in the folder, since
// each of several servers has a link of its own.
type Visits struct {
	Succeeded time.Time `json:"succeeded,omitzero"`
	// Failures counts those since the last success, and Error is that of the last.
	Failures int    `json:"failures,omitempty"`
	Error    string `json:"error,omitempty"`
}

func (s *Dir) visitFile(remote string) string {
	return filepath.Join(s.Path(visitDir), disk.Hashed(remote)+".json")
}

// Visits returns the record of a remote, which is empty before the first visit.
func (s *Dir) Visits(remote string) (v Visits) {
	_ = readJSON(s.visitFile(remote), &v)
	return v
}

// RecordVisit notes how a visit ended. It is only a report, so failing to write it fails nothing else.
func (s *Dir) RecordVisit(remote string, failure error) {
	v := Visits{Succeeded: s.now().UTC().Truncate(time.Second)}
	if failure != nil {
		v = s.Visits(remote)
		v.Failures, v.Error = v.Failures+1, failure.Error()
	}
	_, _ = os.MkdirAll(s.Path(visitDir), 0o700), writeJSON(s.visitFile(remote), v)
}

// ForgetVisits drops the record of a remote.
func (s *Dir) ForgetVisits(remote string) { _ = os.Remove(s.visitFile(remote)) }
