package test_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/test"
)

func TestArchitecturePageListsEveryFolder(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	test.Must(t, err)
	_, code, _ := strings.Cut(string(page), "\n## Code\n")
	var listed, folders []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(code, -1) {
		listed = append(listed, row[1])
	}
	entries, err := os.ReadDir("..")
	test.Must(t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		}
	}
	if !slices.Equal(listed, folders) {
		t.Errorf("the page lists %q, and internal/ holds %q", listed, folders)
	}
}
