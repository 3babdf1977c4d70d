package closedstdout

/*
#include <fcntl.h>
#include <unistd.h>

__attribute__((constructor)) static void keep_stdout_closed(void) {
	if (fcntl(STDOUT_FILENO, F_GETFD) != -1) {
		return;
	}
	int unwritable = open("/", O_RDONLY);
	if (unwritable != -1 && unwritable != STDOUT_FILENO) {
		dup2(unwritable, STDOUT_FILENO);
		close(unwritable);
	}
}
*/
import "C"
