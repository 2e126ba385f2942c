/* What the parts of the binding that read and write files share. */
#ifndef HOP_LUA_FILES_H
#define HOP_LUA_FILES_H

#include <stdio.h>

#include "lua/tensor_bytes.h"

/* The stream of an argument that must be an open file. */
FILE *hop_lua_file(hop_frame *frame, int index);
/* Makes the first result. */
hop_status hop_lua_read_file(hop_frame *frame, const hop_stored_tensor *stored, hop_device device,
                             FILE *file);

hop_tensor *hop_lua_listed_tensor(hop_frame *frame, int list, int64_t position);
/* Fails with the path and the reason, unless the reason is NULL. */
hop_status hop_report_file(hop_context *context, const char *path, const char *reason);

bool hop_is_utf8(const char *text, size_t size);

#endif
