#include "lua/tensor_bytes.h"

#include "core/numeric.h"

enum { PIECE_BYTES = 8 << 20 };

static bool is_plain_memory(const hop_tensor *tensor) {
  return hop_tensor_device(tensor) == HOP_CPU && hop_tensor_is_contiguous(tensor);
}

/* Host memory for a piece: its own if that will do, else a buffer that lasts for the call. */
static hop_status host_memory(hop_frame *frame, const hop_tensor *piece, void **host) {
  if (!is_plain_memory(piece) && !frame->temporary) {
    int64_t length = PIECE_BYTES;
    HOP_TRY(hop_empty(frame->context, 1, &length, HOP_UINT8, HOP_CPU, &frame->temporary));
  }
  *host = hop_tensor_data(is_plain_memory(piece) ? piece : frame->temporary);
  return HOP_OK;
}

/* Narrows one axis after another, until what is left fits in PIECE_BYTES. */
static hop_tensor piece_after(hop_tensor view, int64_t done) {
  for (int axis = 0; hop_tensor_bytes(&view) > PIECE_BYTES; axis++) {
    int64_t length = view.shape.length[axis], row = (int64_t)hop_tensor_bytes(&view) / length;
    int64_t first = done / row;
    view.offset += first * view.strides[axis];
    view.shape.length[axis] = hop_min(hop_max(PIECE_BYTES / row, 1), length - first);
    done %= row;
  }
  return view;
}

/* ---- Saving ---- */

hop_status hop_lua_next_piece(hop_frame *frame, const hop_tensor *tensor, size_t done,
                              hop_bytes *piece) {
  *piece = (hop_bytes){0};
  if (done == hop_tensor_bytes(tensor)) return HOP_OK;
  if (hop_is_cancelled(frame->context)) return hop_cancelled(frame->context);
  hop_tensor view = piece_after(*tensor, (int64_t)done);
  size_t size = hop_tensor_bytes(&view);
  void *host;
  HOP_TRY(host_memory(frame, &view, &host));
  if (!is_plain_memory(&view)) HOP_TRY(hop_read(frame->context, &view, host, size));
  *piece = (hop_bytes){host, size};
  return HOP_OK;
}

/* ---- Loading ---- */

hop_status hop_lua_stored_tensor(hop_frame *frame, hop_stored_tensor *stored) {
  stored->position = hop_lua_integer(frame, 1, "position");
  stored->shape = hop_lua_integers(frame, 2, "shape");
  stored->big_endian = lua_toboolean(frame->L, 4);
  return hop_dtype_from_name(frame->context, hop_lua_string(frame, 3, "dtype"), &stored->dtype);
}

static void reverse_each_element(unsigned char *data, size_t bytes, size_t width) {
  for (size_t start = 0; start < bytes; start += width) {
    for (size_t low = start, high = start + width - 1; low < high; low++, high--) {
      unsigned char moved = data[low];
      data[low] = data[high];
      data[high] = moved;
    }
  }
}

/* A file may spell true as any byte but 0, and kernels count on 1. */
static void normalize_bools(unsigned char *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) data[i] = data[i] != 0;
}

hop_status hop_lua_read_stream(hop_frame *frame, const hop_stored_tensor *stored, hop_device device,
                               hop_stream_reader *read, void *stream) {
  hop_context *context = frame->context;
  HOP_TRY(hop_empty(context, stored->shape.rank, stored->shape.length, stored->dtype, device,
                    frame->results[0]));
  const hop_tensor *tensor = *frame->results[0];
  for (size_t done = 0, total = hop_tensor_bytes(tensor); done < total;) {
    hop_tensor piece = piece_after(*tensor, (int64_t)done);
    size_t size = hop_tensor_bytes(&piece);
    void *host;
    HOP_TRY(host_memory(frame, &piece, &host));
    HOP_TRY(read(context, stream, host, size));
    if (stored->big_endian) reverse_each_element(host, size, hop_dtype_size(piece.dtype));
    if (piece.dtype == HOP_BOOL) normalize_bools(host, size);
    if (!is_plain_memory(&piece)) HOP_TRY(hop_write(context, &piece, host, size));
    done += size;
  }
  return HOP_OK;
}
