package reads

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"sync"
)

// mostReads bounds a log, which a repository could otherwise grow without end.
const mostReads = 200_000

// A Recorder is a file system that keeps a log of its use.
type Recorder struct {
	files fs.FS

	mu   sync.Mutex
	log  Log
	seen map[Read]bool
}

var (
	_ fs.ReadDirFS  = (*Recorder)(nil)
	_ fs.ReadFileFS = (*Recorder)(nil)
	_ fs.ReadLinkFS = (*Recorder)(nil)
	_ fs.StatFS     = (*Recorder)(nil)
)

// Record starts a log.
func Record(files fs.FS) *Recorder { return &Recorder{files: files, seen: make(map[Read]bool)} }

// Log returns what has been recorded.
func (r *Recorder) Log() Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	log := r.log
	log.Reads = slices.Clone(log.Reads)
	return log
}

func (r *Recorder) change(change func(*Log)) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		change(&r.log)
	}
}

// UsedRevision records that the commit counts. Like Obstruct and WroteAll, it does
// nothing on a nil recorder.
func (r *Recorder) UsedRevision() { r.change(func(log *Log) { log.Revision = true }) }

// Obstruct records why the result must not be given again.
func (r *Recorder) Obstruct(why string) {
	r.change(func(log *Log) { log.Obstacle = cmp.Or(log.Obstacle, why, "the plugin said so") })
}

// WroteAll records that the whole repository went to disk.
func (r *Recorder) WroteAll() {
	r.Obstruct("it wrote the repository to disk")
	r.change(func(log *Log) { log.Whole = true })
}

func (r *Recorder) note(op Op, name string) {
	r.change(func(log *Log) {
		switch read := (Read{op, name}); {
		case r.seen[read]:
		case len(log.Reads) == mostReads:
			log.Obstacle, log.Whole = cmp.Or(log.Obstacle, "it read too many paths"), true
		default:
			r.seen[read], log.Reads = true, append(log.Reads, read)
		}
	})
}

// Stat records and answers, as the methods after it do.
func (r *Recorder) Stat(name string) (fs.FileInfo, error) {
	r.note(Stat, name)
	return fs.Stat(r.files, name)
}

// Lstat describes a link itself.
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) {
	r.note(Lstat, name)
	return fs.Lstat(r.files, name)
}

// ReadLink returns a link's text.
func (r *Recorder) ReadLink(name string) (string, error) {
	r.note(Link, name)
	return fs.ReadLink(r.files, name)
}

// ReadFile returns a file's contents.
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	r.note(Contents, name)
	return fs.ReadFile(r.files, name)
}

// ReadDir records names and types. An entry's Info is a read of its own.
func (r *Recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	r.note(Listing, name)
	entries, err := fs.ReadDir(r.files, name)
	return r.watch(name, entries), err
}

// Open counts as reading the whole file.
func (r *Recorder) Open(name string) (fs.File, error) {
	r.note(Contents, name)
	file, err := r.files.Open(name)
	if dir, ok := file.(fs.ReadDirFile); ok {
		return openDir{dir, r, name}, err
	}
	return file, err
}

func (r *Recorder) watch(dir string, entries []fs.DirEntry) []fs.DirEntry {
	watched := slices.Clone(entries)
	for i, entry := range entries {
		watched[i] = dirEntry{entry, r, dir}
	}
	return watched
}

type openDir struct {
	fs.ReadDirFile
	recorder *Recorder
	name     string
}

func (d openDir) ReadDir(count int) ([]fs.DirEntry, error) {
	d.recorder.note(Listing, d.name)
	entries, err := d.ReadDirFile.ReadDir(count)
	return d.recorder.watch(d.name, entries), err
}

type dirEntry struct {
	fs.DirEntry
	recorder *Recorder
	dir      string
}

func (e dirEntry) Info() (fs.FileInfo, error) {
	e.recorder.note(Lstat, path.Join(e.dir, e.Name()))
	return e.DirEntry.Info()
}
