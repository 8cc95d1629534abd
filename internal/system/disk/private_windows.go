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
	// A list that inherits nothing was set by satchel or by a person, and a run as another user must not replace it.
	if now, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION); err != nil {
		return errors.Is(err, fs.ErrNotExist)
	} else if control, _, err := now.Control(); err == nil && control&windows.SE_DACL_PROTECTED != 0 {
		return true
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;;FA;;;OW)(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return false
	}
	list, _, err := descriptor.DACL()
	return err == nil && windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, list, nil) == nil
}
