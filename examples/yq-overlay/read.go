package yqoverlay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"go.yaml.in/yaml/v3"
)

// The parser takes some 200 bytes for each value, however short, so a file is
// judged first: every value comes with one of these marks.
const (
	maxFileSize = 8 << 20
	maxMarks    = 500_000
	marks       = ":-,?[{"
)

// readDocuments returns the documents of a YAML file that are not empty. They
// stay syntax trees: yq passes 0755, 1.10 and yes on as they are spelled, and
// it is for Argo CD's rules to say what they mean.
func readDocuments(files fs.FS, name string) ([]*yaml.Node, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s: larger than %d MiB; split the file", name, maxFileSize>>20)
	}
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	count := 0
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	if count > maxMarks {
		return nil, fmt.Errorf("%s: too many values (more than %d of the marks %s); split the file", name, maxMarks, marks)
	}

	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		switch root := document.Content[0]; {
		case root.Kind == yaml.MappingNode:
			documents = append(documents, root)
		case root.ShortTag() != "!!null":
			return nil, fmt.Errorf("%s:%d: the document is not a mapping of keys to values", name, root.Line)
		}
	}
}
