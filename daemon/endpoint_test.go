package daemon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestPortZeroIsLastTimesIfThatIsFree(t *testing.T) {
	t.Parallel()
	last := fmt.Sprint(testbed.FreePort(t))
	for _, free := range []bool{true, false} {
		l, err := listenOnLastPort("127.0.0.1:0", last)
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		if strings.HasSuffix(l.Addr().String(), ":"+last) != free {
			t.Errorf("with %s free = %v, it listens on %v", last, free, l.Addr())
		}
	}
}
