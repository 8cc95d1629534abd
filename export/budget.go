package export

// The recipient's budget counts whole bundles. One that its framing made larger than a budget which both ends share would never be fetched.
const (
	// bundleMargin is room for a bundle's label and framing.
	bundleMargin = 8e3
	// chunkMargin is room for what each piece, or each chunk of a file, adds to a bundle beyond its data.
	chunkMargin = 512
)

// framed returns the most that a file or a piece of some size adds to a bundle.
func framed(size int64) int64 { return size + chunkMargin*(1+size/chunkSize) }

// hasRoomFor reports whether the budget allows another bundle, given the [framed] size of its content.
func (c *fileSender) hasRoomFor(bytes int64) bool { return bytes <= c.room-bundleMargin }

// takesAnySize reports whether nothing waits, under a budget that only keeps the box small.
func (c *fileSender) takesAnySize() bool { return c.box.Window && c.room == c.box.FileBudget }

// neverHasRoomFor reports whether not even a later visit will.
func (c *fileSender) neverHasRoomFor(bytes int64) bool {
	return c.box.FileBudget != 0 && !c.box.Window && bytes > c.box.FileBudget-bundleMargin
}
