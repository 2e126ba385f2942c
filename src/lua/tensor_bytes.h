/* Moves a tensor's elements to and from a stream of bytes, in row-major order and a piece at a
 * time, so that there is never a second copy of a large one. */
#ifndef HOP_LUA_TENSOR_BYTES_H
#define HOP_LUA_TENSOR_BYTES_H

#include "lua/binding.h"

typedef struct hop_bytes {
  const char *start;
  size_t size;
} hop_bytes;

/* The piece that follows the first `done` bytes, which are those of the pieces before it. It lasts
 * until the next one is asked for, and is empty at the end. */
hop_status hop_lua_next_piece(hop_frame *frame, const hop_tensor *tensor, size_t done,
                              hop_bytes *piece);

/* A tensor in a file. */
typedef struct hop_stored_tensor {
  int64_t position;
  hop_shape shape;
  hop_dtype dtype;
  bool big_endian;
} hop_stored_tensor;

/* Reads the first four arguments of a call: position, shape, dtype and big_endian. */
hop_status hop_lua_stored_tensor(hop_frame *frame, hop_stored_tensor *stored);

/* Fills all of `bytes` with what comes next in a stream. */
typedef hop_status hop_stream_reader(hop_context *context, void *stream, void *bytes, size_t size);

/* Makes the first result from a stream that stands at the tensor's position. */
hop_status hop_lua_read_stream(hop_frame *frame, const hop_stored_tensor *stored, hop_device device,
                               hop_stream_reader *read, void *stream);

#endif
