package wire

import "testing"

func TestAPanicOnTheOtherCoreReachesTheCaller(t *testing.T) {
	wait := inBackground(func() (int, error) { panic("faulty") })
	defer func() {
		if cause := recover(); cause != "faulty" {
			t.Errorf("the caller saw %v", cause)
		}
	}()
	_, _ = wait()
}
