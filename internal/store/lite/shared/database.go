package shared

import (
	"maps"

	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

// database holds back a transaction's writes to existing pages until it commits.
//
// QGIS views a GeoPackage without locks. Outside WAL mode, SQLite writes to the file whenever its cache is full, so for most of a
// large import QGIS would read half of it. This is safe, since the journal is deleted only after a sync, which writes the pages.
type database struct {
	vfs.File
	stash stash
	// visible is the size of the file before the transaction's first write, or 0 before that. No reader looks past it.
	visible int64
	// checkpointing says that a WAL is being copied in, whose readers take locks.
	checkpointing bool
}

func (d *database) WriteAt(page []byte, offset int64) (n int, err error) {
	if !d.checkpointing && d.LockState() == vfs.LOCK_EXCLUSIVE && d.stash.fits(page, offset) {
		if d.visible == 0 {
			if d.visible, err = d.Size(); err != nil {
				return 0, err
			}
		}
		if offset >= d.visible {
			return d.File.WriteAt(page, offset)
		}
		// With no room for a temporary file, the write matters more than the viewer.
		if d.stash.put(page, offset) == nil {
			return len(page), nil
		}
	}
	if err := d.release(); err != nil {
		return 0, err
	}
	return d.File.WriteAt(page, offset)
}

func (d *database) ReadAt(p []byte, offset int64) (int, error) {
	if found, err := d.stash.get(p, offset); found {
		return len(p), err
	}
	return d.File.ReadAt(p, offset)
}

// release writes what was held back.
func (d *database) release() error {
	d.visible = 0
	return d.stash.moveTo(d.File)
}

// Truncate releases nothing, since a rollback calls it before it has put the old pages back.
func (d *database) Truncate(size int64) error {
	maps.DeleteFunc(d.stash.places, func(offset, _ int64) bool { return offset >= size })
	d.visible = min(d.visible, size)
	return d.File.Truncate(size)
}

func (d *database) Sync(flags vfs.SyncFlag) error {
	if err := d.release(); err != nil {
		return err
	}
	return d.File.Sync(flags)
}

// SyncSuper is called at a commit even if SQLite is told not to sync.
func (d *database) SyncSuper(string) error { return d.release() }

// Unlock finds pages only after a failure, which has left the journal to undo them.
func (d *database) Unlock(lock vfs.LockLevel) error {
	d.visible = 0
	d.stash.empty()
	return d.File.Unlock(lock)
}

func (d *database) Close() error {
	d.stash.empty()
	return d.File.Close()
}

func (d *database) CheckpointStart() { d.checkpointing = true }
func (d *database) CheckpointDone()  { d.checkpointing = false }

// DeviceCharacteristics leaves out atomic batches, which would do without the journal.
func (d *database) DeviceCharacteristics() vfs.DeviceCharacteristic {
	return d.File.DeviceCharacteristics() &^ vfs.IOCAP_BATCH_ATOMIC
}

func (d *database) LockState() vfs.LockLevel       { return vfsutil.WrapLockState(d.File) }
func (d *database) SharedMemory() vfs.SharedMemory { return vfsutil.WrapSharedMemory(d.File) }
func (d *database) HasMoved() (bool, error)        { return vfsutil.WrapHasMoved(d.File) }
