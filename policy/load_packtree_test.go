package policy

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/policy/internal/packtree"
)

func TestGeneratedTreesEqualTheParsedPacks(t *testing.T) {
	for _, name := range ListPacks() {
		t.Run(name, func(t *testing.T) {
			text, err := ReadPack(name)
			require.NoError(t, err)
			text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
			actual := packtree.Find(text)
			require.NotNil(t, actual, `the pack has changed; run "go generate ./policy/..."`)

			// The added line makes it an ordinary file, whose rules are validated.
			edited := append(bytes.Clone(text), '\n')
			require.Nil(t, packtree.Find(edited))
			_, err = Parse(name+".yaml", edited)
			require.NoError(t, err)

			_, err = Parse("top.yaml", []byte("{version: 1, include: builtin:"+name+"}"))
			require.NoError(t, err)
			expected := (&document{text: text}).parseRoot()
			removeComments(expected)
			require.Equal(t, expected, actual, "loading must not modify the tree")
		})
	}
}

func removeComments(n *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	for _, child := range n.Content {
		removeComments(child)
	}
}
