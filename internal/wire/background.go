package wire

// inBackground starts work on another goroutine. The caller must call wait once
// for the result. If work panics then wait does, so that the caller can recover.
func inBackground[T any](work func() (T, error)) (wait func() (T, error)) {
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
