package catalog

import (
	"bytes"
	"encoding/gob"

	"github.com/sluice/sluice/store"
)

// A savedRow is a row as planners see it. Pages hold them in gob, which keeps
// names that are not UTF-8, so the names of these fields are a stored format.
type savedRow struct {
	Inputs []store.Input
	// Paths has the path of each input.
	Paths []string
	// URLPaths stands in for Paths in a shuffle key, if any file has been given a better
	// name than its URL's. Which name it gets may depend on the server, or on the list's order.
	URLPaths []string
	// Query tells apart files such as "get?id=1" and "get?id=2" in a shuffle key.
	Query string
	// Dirs has the URLs of the directories among its inputs. A task is known by
	// these, and not by the files in them, which may come and go.
	Dirs string

	// Source counts the dataset's sources and then its lists.
	Source int
	// Line is the row's line in a list, or zero for a row that is from none.
	Line    int
	Key     string
	Columns map[string]string
	// Facts names the columns that describe the files, and not the work.
	Facts []string
	// Problem is why the row was rejected, if it was.
	Problem string
}

func encodePage(rows []savedRow) ([]byte, error) {
	var page bytes.Buffer
	err := gob.NewEncoder(&page).Encode(rows)
	return page.Bytes(), err
}

func decodePage(p store.Page) ([]savedRow, error) {
	var rows []savedRow
	err := gob.NewDecoder(bytes.NewReader(p.Content)).Decode(&rows)
	return rows, err
}

// operandPaths returns the path of each file or directory that a command would
// be given for some inputs. Paths has the path of each input.
func operandPaths(inputs []store.Input, paths []string) []string {
	if len(inputs) == 1 && inputs[0].Role.Dir == "" {
		return paths
	}
	var operands []string
	for i, in := range inputs {
		switch {
		case !beginsOperand(inputs, i):
		case in.Role.Dir != "":
			operands = append(operands, in.Role.Dir)
		default:
			operands = append(operands, paths[i])
		}
	}
	return operands
}

// beginsOperand says whether an input of a row is neither a sidecar nor a later file of a directory.
func beginsOperand(inputs []store.Input, i int) bool {
	role := inputs[i].Role
	return i == 0 || !role.Sidecar && (role.Dir == "" || role != inputs[i-1].Role)
}
