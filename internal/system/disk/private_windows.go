package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// KeepPrivate leaves a file to its owner, this user, the system and the administrators,
// and reports whether it could. FAT cannot.
func KeepPrivate(path string) bool {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return false
	}
	current, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	// An access list that inherits nothing was set by satchel or by a person, and a run as another
	// user must not replace it.
	if control, _, err := current.Control(); err == nil && control&windows.SE_DACL_PROTECTED != 0 {
		return true
	}
	// This inherits nothing, and gives full access to the owner, the system, the administrators and this user.
	access := "D:P(A;;FA;;;OW)(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;" + user.User.Sid.String() + ")"
	descriptor, err := windows.SecurityDescriptorFromString(access)
	if err != nil {
		return false
	}
	list, _, err := descriptor.DACL()
	if err != nil {
		return false
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what, nil, nil, list, nil) == nil
}
