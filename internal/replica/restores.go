package replica

// NoticeOwnRestore is to be called once it is certain that this node's database has been replaced by an older one. The
// node will ask its peers where they stand, and central skips the numbers that it may have given out since.
func (db *DB) NoticeOwnRestore() {
	db.NoticeRestore(db.Meta.Node.ID)
	db.Peers.AskAll()
	if db.IsCentral() {
		db.Meta.CentralRestored(db.Now)
		for _, ly := range db.Layers.Synced() {
			ly.Restored()
		}
		db.Blocks.SkipLostNumbers()
	}
}

// NoticeLostPosition is to be called at central when a bundle comes from a position that central no longer has. first
// says that its unit had given no sign of that restore before.
func (db *DB) NoticeLostPosition(first bool) {
	if db.NoticeRestore(0) || first {
		db.NoticeOwnRestore()
	}
}
