/* An error as the author of a script reads it: the script's line, the message, and the script's own
 * frames. This is only for errors that nothing catches, so a pcall gets the bare message. */
#include <string.h>

#include "interpreter/interpreter.h"

static bool is_own(const lua_Debug *at) {
  return hop_is_own_file(at->short_src, strlen(at->short_src));
}

hop_script_line hop_find_script_line(lua_State *L, int level) {
  hop_script_line line = {""};
  lua_Debug at;
  for (; level < HOP_MOST_LEVELS && lua_getstack(L, level, &at); level++) {
    lua_getinfo(L, "Sl", &at);
    if (at.currentline <= 0 || is_own(&at)) continue;
    snprintf(line.text, sizeof line.text, "%s:%d: ", at.short_src, at.currentline);
    break;
  }
  return line;
}

void hop_note_error(lua_State *L) {
  hop_interpreter *lua = hop_interpreter_of(L);
  snprintf(lua->raised, sizeof lua->raised, "%s", lua_tostring(L, -1));
  lua->raised_at = hop_find_script_line(L, 1);
}

/* ---- The first line ---- */

/* Whether hop's Lua code raised the error, by itself or through a function such as `error`. */
static bool is_raised_by_own_code(lua_State *L, int level) {
  lua_Debug at;
  if (!lua_getstack(L, level, &at) || !lua_getinfo(L, "S", &at)) return false;
  if (*at.what == 'C' && !(lua_getstack(L, level + 1, &at) && lua_getinfo(L, "S", &at)))
    return false;
  return is_own(&at);
}

/* Whether the message starts with a "file:line: " that is not hop's own. */
static bool starts_with_script_line(const char *message) {
  if (strncmp(message, "[string \"", strlen("[string \"")) == 0) return true;
  const char *end = strstr(message, ": "), *digits = end;
  if (!end || memchr(message, '\n', end - message)) return false;
  while (digits > message && digits[-1] >= '0' && digits[-1] <= '9') digits--;
  return digits < end && digits > message && digits[-1] == ':' &&
         !hop_is_own_file(message, digits - 1 - message);
}

/* A script's own error(message, 0) asks for no line, and gets none. */
static hop_script_line line_for(lua_State *L, const char *message, int level) {
  const hop_interpreter *lua = hop_interpreter_of(L);
  bool is_noted = *message && strncmp(message, lua->raised, sizeof lua->raised - 1) == 0;
  if (starts_with_script_line(message) || !(is_noted || is_raised_by_own_code(L, level)))
    return (hop_script_line){""};
  if (is_noted && *lua->raised_at.text) return lua->raised_at;
  return hop_find_script_line(L, level);
}

/* No message handler runs a sandbox's code, so there a __tostring is not called. */
void hop_push_error_text(lua_State *L, int level) {
  int top = lua_gettop(L);
  if (hop_interpreter_of(L)->is_sandbox || !luaL_callmeta(L, 1, "__tostring")) lua_pushvalue(L, 1);
  if (lua_isstring(L, -1)) {
    const char *message = lua_tostring(L, -1);
    lua_pushfstring(L, "%s%s", line_for(L, message, level).text, message);
  } else {
    lua_pushfstring(L, "%sthe error is a %s value", hop_find_script_line(L, level).text,
                    luaL_typename(L, 1));
    if (lua_istable(L, 1)) {
      lua_pushliteral(L, ": ");
      hop_push_description(L, 1);
      lua_concat(L, 3);
    }
  }
  lua_insert(L, top + 1);
  lua_settop(L, top + 1);
}

/* ---- The traceback, which is Lua's with some lines left out. Each line starts with "\n\t". ----
 */

static const char *next_line(const char *line) { return strchrnul(line + 1, '\n'); }

static bool starts_with(const char *line, const char *start) {
  return strncmp(line, start, strlen(start)) == 0;
}

static bool is_scripts_frame(const char *line) {
  if (!starts_with(line, "\n\t") || starts_with(line, "\n\t[C]:")) return false;
  return !hop_is_own_file(line + 2, strcspn(line + 2, ":\n"));
}

void hop_add_traceback(lua_State *L, int level) {
  static const char TAIL_CALLS[] = "\n\t(...tail calls...)";
  luaL_traceback(L, L, NULL, level);
  const char *line = strchrnul(lua_tostring(L, -1), '\n');
  luaL_Buffer kept;
  luaL_buffinit(L, &kept);
  for (bool is_kept = false; *line; line = next_line(line)) {
    const char *next = next_line(line);
    if (starts_with(line, "\n\t[C]:"))
      is_kept = is_scripts_frame(next); /* the script called it */
    else if (!starts_with(line, TAIL_CALLS))
      is_kept = is_scripts_frame(line);
    if (!is_kept) continue;
    if (!luaL_bufflen(&kept)) luaL_addstring(&kept, "\nstack traceback:");
    luaL_addlstring(&kept, line, next - line);
  }
  luaL_pushresult(&kept);
  lua_remove(L, -2);
  lua_concat(L, 2);
}
