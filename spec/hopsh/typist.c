/* Runs a shell command on a pseudo-terminal and types at it.
 *
 *   typist COMMAND [AWAITED KEYS]...
 *
 * Copies the screen to standard output, and exits as the command does, or with 125 on a time-out.
 * Keys wait until the text has appeared and, unless it ends a line, until the command sleeps. */
#define _GNU_SOURCE
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 60000, GAVE_UP = 125 };

static pid_t child;
static int terminal;
static char screen[1 << 16];
static size_t filled;

static void give_up(const char *awaited) {
  fprintf(stderr, "never saw %s in:\n%s\n", awaited, screen);
  kill(child, SIGKILL);
  exit(GAVE_UP);
}

/* False once the command has closed the terminal. */
static bool read_more(const char *awaited) {
  struct pollfd output = {.fd = terminal, .events = POLLIN};
  if (poll(&output, 1, PATIENCE_MILLISECONDS) != 1) give_up(awaited);
  ssize_t count = read(terminal, screen + filled, sizeof screen - 1 - filled);
  if (count > 0) filled += count;
  return count > 0;
}

/* A prompt shows a moment before the read starts, and a Ctrl-C in that moment would miss it. */
static void await_sleep(void) {
  char path[64], state = 'R';
  snprintf(path, sizeof path, "/proc/%d/stat", (int)child);
  while (state != 'S' && state != 'Z') {
    usleep(1000);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1) give_up("its state");
    fclose(file);
  }
}

int main(int argc, char **argv) {
  child = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 200});
  if (child < 0) return GAVE_UP;
  if (child == 0) {
    signal(SIGINT, SIG_DFL); /* a background job inherits it ignored */
    execl("/bin/sh", "sh", "-c", argv[1], (char *)NULL);
    _exit(GAVE_UP);
  }
  const char *unread = screen;
  for (int i = 2; i + 1 < argc; i += 2) {
    const char *awaited = argv[i], *keys = argv[i + 1];
    while (!strstr(unread, awaited))
      if (!read_more(awaited)) give_up(awaited);
    unread = strstr(unread, awaited) + strlen(awaited);
    if (unread[-1] != '\n') await_sleep();
    if (write(terminal, keys, strlen(keys)) < 0) give_up("the keys arrive");
  }
  while (read_more("the end")) continue;
  fputs(screen, stdout);
  int status;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
