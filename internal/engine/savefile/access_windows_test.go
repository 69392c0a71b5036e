package savefile

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestEveryoneMayReadOnlyAFileThatWasOpenedToThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	isOpenToEveryone := func() bool {
		return strings.Contains(must(windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)).String(), ";WD)")
	}
	if check(WriteFile(path, testHeader, blocksOf())); isOpenToEveryone() {
		t.Error("everyone may read a new file")
	}
	user := must(windows.GetCurrentProcessToken().GetTokenUser()).User.Sid.String()
	list, _, err := must(windows.SecurityDescriptorFromString("D:(A;;FA;;;" + user + ")(A;;FR;;;WD)")).DACL()
	check(err)
	check(windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, list, nil))
	if check(WriteFile(path, testHeader, blocksOf())); !isOpenToEveryone() {
		t.Error("the file has lost its list")
	}
}
