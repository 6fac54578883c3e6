package dataloss

import (
	"context"
	"encoding/binary"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

const (
	maxSnapshotSize = 50_000 // in directory entries
	pathHashSize    = 8
)

// A Snapshot is the names that existed in some directories at one time, as
// sorted hashes of their paths. A directory that was listed completely has a
// second hash, of its path with a trailing slash.
type Snapshot []byte

// TakeSnapshot lists root and, if recursive is set, the directories below it,
// breadth first. It omits ".git", build output and unreadable directories, and
// stops at maxSnapshotSize entries or when ctx ends.
func TakeSnapshot(ctx context.Context, root string, recursive bool) Snapshot {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil
	}
	var hashes []uint64
	remainingCount := maxSnapshotSize
	for queue := []string{root}; len(queue) > 0 && remainingCount > 0 && ctx.Err() == nil; queue = queue[1:] {
		entries, isComplete := readEntries(queue[0], remainingCount)
		if !isComplete {
			continue
		}
		remainingCount -= len(entries)
		hashes = append(hashes, hashPath(queue[0]+"/"))
		for _, entry := range entries {
			path := filepath.Join(queue[0], entry.Name())
			hashes = append(hashes, hashPath(path))
			isOmitted := entry.Name() == ".git" || isOutputDirectory(entry.Name()) || hasBuildFile(path)
			if recursive && entry.IsDir() && !isOmitted {
				queue = append(queue, path)
			}
		}
	}
	slices.Sort(hashes)
	snapshot := make(Snapshot, 0, len(hashes)*pathHashSize)
	for _, hash := range hashes {
		snapshot = binary.BigEndian.AppendUint64(snapshot, hash)
	}
	return snapshot
}

// readEntries returns the entries of directory, if it is readable and has at most maxCount.
func readEntries(directory string, maxCount int) (entries []fs.DirEntry, isComplete bool) {
	file, err := os.Open(directory)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }() // it is only read
	for len(entries) <= maxCount {
		batch, err := file.ReadDir(maxCount + 1 - len(entries))
		entries = append(entries, batch...)
		if err != nil {
			return entries, err == io.EOF
		}
	}
	return nil, false
}

// hashPath ignores letter case, as some file systems do.
func hashPath(path string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strings.ToLower(path)))
	return hash.Sum64()
}

func (s Snapshot) hasPath(path string) bool {
	expected := hashPath(path)
	getHash := func(index int) uint64 { return binary.BigEndian.Uint64(s[index*pathHashSize:]) }
	count := len(s) / pathHashSize
	index := sort.Search(count, func(i int) bool { return getHash(i) >= expected })
	return index < count && getHash(index) == expected
}
