package wire

// aside runs work on another core. What it returns waits for the result, and
// passes on a panic, so that the caller's own guard sees it.
func aside[T any](work func() (T, error)) (wait func() (T, error)) {
	var (
		result T
		err    error
	)
	ended := make(chan any, 1)
	go func() {
		defer func() { ended <- recover() }()
		result, err = work()
	}()
	return func() (T, error) {
		if cause := <-ended; cause != nil {
			panic(cause)
		}
		return result, err
	}
}
