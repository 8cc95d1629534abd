// Package files keeps attachments in step with the rows that name them. It binds a cell to its file's
// content, puts files that arrive under their names, and queues them for the peers that lack them.
//
// The disk is the truth: files are written outside the transaction, and by people.
package files

import (
	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Config says where a node's attachments are.
type Config struct {
	Place filedir.Place
	// LogPath is the path of the log of what was done to them.
	LogPath string
	// RescanAll has a seal check every file, however many there are.
	RescanAll bool
}

// Files is the attachments on this node's disk, within one transaction.
type Files struct {
	*ledger.Ledger
	Config
	state *state.State
	queue *Queue

	openDirs *filedir.Dirs
	log      *fileLog
	// turnedUp holds contents that were found on the disk, until they are announced.
	turnedUp  []wire.Sum
	rescanned bool
}

// Queue is the files that each peer is still to get.
type Queue struct {
	*ledger.Ledger
	state *state.State
	files *Files
}

// Open returns both for a transaction. The caller must call [Files.Close].
func Open(l *ledger.Ledger, s *state.State, config Config) (*Files, *Queue) {
	fl := &Files{Ledger: l, Config: config, state: s}
	fl.queue = &Queue{Ledger: l, state: s, files: fl}
	return fl, fl.queue
}

// Rescanned reports whether a seal has checked every file.
func (fl *Files) Rescanned() bool { return fl.rescanned }

// Checkpoint is [ledger.Ledger.Checkpoint] for the files.
func (fl *Files) Checkpoint() (rollBack func()) {
	rescanned := fl.rescanned
	return func() { fl.rescanned = rescanned }
}

// Close closes the folders and the log.
func (fl *Files) Close() error {
	if fl.openDirs != nil {
		fl.openDirs.Close()
	}
	if fl.log == nil {
		return nil
	}
	return fl.log.Close()
}
