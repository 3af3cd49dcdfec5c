package agent

import "io/fs"

// keepOwner has nothing to do here: a new file takes the rights of its folder.
func keepOwner(string, fs.FileInfo) {}
