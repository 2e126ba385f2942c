/* Statuses and their messages. */
#ifndef HOP_CORE_ERROR_H
#define HOP_CORE_ERROR_H

#include "hop.h"

#define HOP_MESSAGE_SIZE 2048

/* Returns from the calling function unless the status is HOP_OK. */
#define HOP_TRY(expression)                                                                        \
  do {                                                                                             \
    hop_status tried = (expression);                                                               \
    if (tried != HOP_OK) return tried;                                                             \
  } while (0)

/* Sets the context's error message. The arguments may include the previous message. */
void hop_set_error(hop_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* These set the message and yield the status. They are macros so that compilers and analysers can
 * see which status is returned. */
#define hop_fail(context, status, ...) (hop_set_error(context, __VA_ARGS__), status)
#define hop_refuse(context, ...) hop_fail(context, HOP_ERROR_ARGUMENT, __VA_ARGS__)
#define hop_out_of_host_memory(context) hop_fail(context, HOP_ERROR_MEMORY, "out of host memory")

/* Formats a list as "[2, 3]". The text is returned by value, so `hop_list(…).text` can be an
 * argument of hop_refuse. */
typedef struct hop_list_text {
  char text[2 * HOP_MAX_RANK * sizeof "-9223372036854775808, "];
} hop_list_text;
hop_list_text hop_list(int count, const int64_t *values);

#endif
