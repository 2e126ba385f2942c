/* Ctrl-C at the prompt, where it must end a statement and not the process. */
#ifndef HOP_HOPSH_INTERRUPT_H
#define HOP_HOPSH_INTERRUPT_H

#include <lua.h>

/* call(handler, f, ...) is xpcall(f, handler, ...), which Ctrl-C stops. A second one ends the
 * process, which is the way out of C code that does not return. */
int hopsh_call(lua_State *L);
/* Replaces coroutine.resume and coroutine.wrap, so that Ctrl-C reaches coroutines too. */
int hopsh_follow_coroutines(lua_State *L);
/* From here on, Ctrl-C outside a call only ends a read. */
void hopsh_let_interrupt_end_reads(void);

#endif
