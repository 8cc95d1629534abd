package sticks

// onOtherDevice is never so here. A drive that is away takes its letter with it.
func onOtherDevice(_, _ string) bool { return false }
