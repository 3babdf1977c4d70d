package pipefeed

import "os"

// Supported says whether this system shows when a named pipe has a reader.
// Here poll is not relied on for that, and a wrong answer would leave a task waiting for ever.
const Supported = false

func enlarge(*os.File, int) {}
