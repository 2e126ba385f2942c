/* Line editing and history, through libedit if the machine has it. */
#ifndef HOPSH_EDITOR_H
#define HOPSH_EDITOR_H

#include <stdbool.h>

/* Loads libedit if need be. Returns why it cannot, or NULL. */
const char *hopsh_editor_problem(void);
/* Whether lines can be edited: libedit is there, and so is a terminal for input and output. */
bool hopsh_editor_start(void);
/* After a start: a line with its newline, valid until the next call. NULL at the end of the input,
 * or with errno EINTR after a signal. */
const char *hopsh_editor_read(const char *prompt);
/* Adds to the history, if the editor has started. */
void hopsh_editor_remember(const char *text);

#endif
