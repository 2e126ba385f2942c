#include "hopsh/editor.h"

#include <dlfcn.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "gpu/library.h"

/* What hopsh takes from histedit.h, so that building does not need it. */
enum { EL_PROMPT = 0, EL_EDITOR = 2, EL_SIGNAL = 3, EL_BIND = 4, EL_HIST = 10 };
enum { H_SETSIZE = 1, H_ENTER = 10, H_SETUNIQUE = 20 };
typedef struct history_event {
  int number;
  const char *text;
} history_event;

static struct {
  void *(*create)(const char *program, FILE *input, FILE *output, FILE *errors);
  int (*set)(void *editor, int setting, ...);
  int (*read_settings)(void *editor, const char *path);
  const char *(*read)(void *editor, int *count);
  void *(*create_history)(void);
  int (*history)(void *history, history_event *event, int action, ...);
} libedit;

enum { HISTORY_LENGTH = 1000 };

/* They last as long as the process. */
static void *editor, *history;
static locale_t typing_locale;
static const char *current_prompt;
static struct termios found_modes;

const char *hopsh_editor_problem(void) {
  static const hop_symbol symbols[] = {
      {"el_init", &libedit.create},
      {"el_set", &libedit.set},
      {"el_source", &libedit.read_settings},
      {"el_gets", &libedit.read},
      {"history_init", &libedit.create_history},
      {"history", &libedit.history},
      {0},
  };
  /* Debian numbers it 2, and other systems 0. Debian's reason is the one that is kept. */
  static char problem[256];
  void *library = dlopen("libedit.so.2", RTLD_LAZY | RTLD_LOCAL);
  if (!library) {
    snprintf(problem, sizeof problem, "%s", dlerror());
    library = dlopen("libedit.so.0", RTLD_LAZY | RTLD_LOCAL);
  }
  if (!library) return problem;
  const char *missing = hop_bind_symbols(library, symbols);
  if (!missing) return NULL;
  snprintf(problem, sizeof problem, "the library lacks %s", missing);
  return problem;
}

/* libedit drops what its locale cannot decode, so plain ASCII gives way to UTF-8. It holds only
 * while libedit runs: Lua's patterns stay in the C locale, as in a script. */
static locale_t choose_locale(void) {
  locale_t own = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
  if (own && strcmp(nl_langinfo_l(CODESET, own), "ANSI_X3.4-1968") != 0) return own;
  if (own) freelocale(own);
  return newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static void restore_terminal_and_end(int number) {
  tcsetattr(STDIN_FILENO, TCSANOW, &found_modes);
  raise(number);
}

/* libedit passes a signal on to the whole process group, so `kill` would end hopsh's caller too.
 * It asks for the prompt after setting its handlers, and puts back the old ones after the line. */
static const char *give_prompt(void *asking) {
  (void)asking;
  struct sigaction action = {.sa_handler = restore_terminal_and_end, .sa_flags = SA_RESETHAND};
  sigemptyset(&action.sa_mask);
  sigaction(SIGTERM, &action, NULL);
  return current_prompt;
}

static void configure(void) {
  history_event event;
  libedit.history(history, &event, H_SETSIZE, HISTORY_LENGTH);
  libedit.history(history, &event, H_SETUNIQUE, 1);
  libedit.set(editor, EL_HIST, libedit.history, history);
  libedit.set(editor, EL_PROMPT, give_prompt);
  libedit.set(editor, EL_EDITOR, "emacs");
  libedit.set(editor, EL_SIGNAL, 1); /* so that a signal leaves the terminal as it was found */
  libedit.set(editor, EL_BIND, "^I", "ed-insert", NULL); /* pasted code has tabs */
  libedit.set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
  libedit.set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
  libedit.set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
  libedit.read_settings(editor, NULL);
}

bool hopsh_editor_start(void) {
  static bool tried;
  if (tried) return editor;
  tried = true;
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || hopsh_editor_problem()) return false;
  typing_locale = choose_locale();
  locale_t previous = uselocale(typing_locale);
  history = libedit.create_history();
  if (history) editor = libedit.create("hopsh", stdin, stdout, stderr);
  if (editor) configure();
  uselocale(previous);
  return editor;
}

const char *hopsh_editor_read(const char *prompt) {
  current_prompt = prompt;
  tcgetattr(STDIN_FILENO, &found_modes);
  locale_t previous = uselocale(typing_locale);
  int count;
  const char *line = libedit.read(editor, &count);
  if (count >= 0) errno = 0;
  uselocale(previous);
  return line;
}

void hopsh_editor_remember(const char *text) {
  history_event event;
  if (editor) libedit.history(history, &event, H_ENTER, text);
}
