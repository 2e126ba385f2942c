#include "core/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"

void hop_set_error(hop_context *context, const char *format, ...) {
  char message[HOP_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  memcpy(context->message, message, strlen(message) + 1);
}

const char *hop_last_error(const hop_context *context) { return context->message; }

hop_list_text hop_list(int count, const int64_t *values) {
  hop_list_text list = {"["};
  size_t used = 1;
  for (int i = 0; i < count && i < 2 * HOP_MAX_RANK; i++)
    used += snprintf(list.text + used, sizeof list.text - used, i ? ", %" PRId64 : "%" PRId64,
                     values[i]);
  list.text[used < sizeof list.text - 1 ? used : sizeof list.text - 2] = ']';
  return list;
}
