/* Reads the entries of a zip archive. Each call opens its entry anew, so the gate can repeat it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/numeric.h"
#include "lua/files.h"
#include "lua/libzip.h"

#define ARCHIVE_KEY "hop.archive"
#define DAMAGED "its data is damaged"

/* More than the header of any .npy that hop reads. */
enum { MOST_HEAD_BYTES = 1 << 17 };

/* ---- Archives ---- */

static void discard(void **archive) {
  if (*archive) hop_libzip.discard(*archive);
  *archive = NULL;
}

static int collect_archive(lua_State *L) {
  discard(luaL_checkudata(L, 1, ARCHIVE_KEY));
  return 0;
}

static void **archive_at(hop_frame *frame, int index) {
  void **archive = luaL_testudata(frame->L, index, ARCHIVE_KEY);
  if (!archive || !*archive) hop_lua_refuse(frame, "archive must be an open archive");
  return archive;
}

/* open(file) gives the archive and the number of its entries. */
static hop_status open_archive(hop_frame *frame) {
  lua_State *L = frame->L;
  const char *problem = hop_load_libzip();
  if (problem) return hop_refuse(frame->context, "%s", problem);
  void **archive = hop_lua_push_owner(L, sizeof *archive, ARCHIVE_KEY, collect_archive);

  /* By now the path may lead to a newer file. */
  int descriptor = fcntl(fileno(hop_lua_file(frame, 1)), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return hop_refuse(frame->context, "%s", strerror(errno));
  hop_zip_error error = {0};
  errno = 0;
  *archive = hop_libzip.fdopen(descriptor, 0, &error.zip_err);
  if (!*archive) {
    error.sys_err = errno;
    close(descriptor);
    return hop_fail_as_libzip(frame->context, "the zip archive is cut off or damaged", &error);
  }
  lua_pushinteger(L, hop_libzip.get_num_entries(*archive, 0));
  return HOP_OK;
}

/* close(archive) */
static hop_status close_archive(hop_frame *frame) {
  discard(archive_at(frame, 1));
  return HOP_OK;
}

/* describe(archive, index) gives an entry's name, its size, its size in the archive, and "stored",
 * "deflated", "encrypted" or "other". The sizes are floats, so that no sum of them wraps around. */
static hop_status describe(hop_frame *frame) {
  void *archive = *archive_at(frame, 1);
  uint64_t index = hop_lua_integer(frame, 2, "index");
  hop_zip_stat stat;
  /* libzip would take any name with a control character for code page 437, and not only old ones.
   */
  if (hop_libzip.stat_index(archive, index, HOP_ZIP_FL_ENC_RAW, &stat) != 0 ||
      (!hop_is_utf8(stat.name, strlen(stat.name)) &&
       hop_libzip.stat_index(archive, index, 0, &stat) != 0))
    return hop_fail_as_libzip(frame->context, DAMAGED, hop_libzip.get_error(archive));
  lua_pushstring(frame->L, stat.name);
  lua_pushnumber(frame->L, (double)stat.size);
  lua_pushnumber(frame->L, (double)stat.comp_size);
  lua_pushstring(frame->L, stat.encryption_method                   ? "encrypted"
                           : stat.comp_method == HOP_ZIP_CM_STORE   ? "stored"
                           : stat.comp_method == HOP_ZIP_CM_DEFLATE ? "deflated"
                                                                    : "other");
  return HOP_OK;
}

/* ---- Entries ---- */

/* The archive is the argument at `first`, and the entry's index the next. */
static hop_status open_entry(hop_frame *frame, int first, void **entry) {
  void *archive = *archive_at(frame, first);
  *entry = hop_libzip.fopen_index(archive, hop_lua_integer(frame, first + 1, "index"), 0);
  return *entry ? HOP_OK
                : hop_fail_as_libzip(frame->context, DAMAGED, hop_libzip.get_error(archive));
}

static hop_status read_entry(hop_context *context, void *entry, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    int64_t count = hop_libzip.fread(entry, (char *)bytes + done, size - done);
    if (count < 0) return hop_fail_as_libzip(context, DAMAGED, hop_libzip.file_get_error(entry));
    if (count == 0) return hop_refuse(context, DAMAGED ": there is less than the archive claims");
    done += count;
  }
  return HOP_OK;
}

static hop_status skip(hop_context *context, void *entry, int64_t size) {
  char bytes[1 << 15];
  for (; size > 0; size -= (int64_t)sizeof bytes) {
    if (hop_is_cancelled(context)) return hop_cancelled(context);
    HOP_TRY(read_entry(context, entry, bytes, hop_min(size, sizeof bytes)));
  }
  return HOP_OK;
}

/* libzip compares the checksum only when it is asked for more than there is. */
static hop_status reach_end(hop_context *context, void *entry) {
  char byte;
  int64_t count = hop_libzip.fread(entry, &byte, 1);
  if (count < 0) return hop_fail_as_libzip(context, DAMAGED, hop_libzip.file_get_error(entry));
  return count ? hop_refuse(context, DAMAGED ": there is more than the archive claims") : HOP_OK;
}

/* head(archive, index, size) gives an entry's first bytes. */
static hop_status head(hop_frame *frame) {
  int64_t size = hop_lua_integer(frame, 3, "size");
  if (size < 0 || size > MOST_HEAD_BYTES) hop_lua_refuse(frame, "size is out of range");
  char *bytes = lua_newuserdatauv(frame->L, size, 0);
  void *entry;
  HOP_TRY(open_entry(frame, 1, &entry));
  hop_status status = read_entry(frame->context, entry, bytes, size);
  hop_libzip.fclose(entry);
  HOP_TRY(status);
  lua_pushlstring(frame->L, bytes, size);
  lua_remove(frame->L, -2);
  return HOP_OK;
}

/* verify(archive, index, size) reads an entry and keeps none of it. */
static hop_status verify(hop_frame *frame) {
  int64_t size = hop_lua_integer(frame, 3, "size");
  void *entry;
  HOP_TRY(open_entry(frame, 1, &entry));
  hop_status status = skip(frame->context, entry, size);
  if (status == HOP_OK) status = reach_end(frame->context, entry);
  hop_libzip.fclose(entry);
  return status;
}

/* load(position, shape, dtype, big_endian, device, archive, index), of a tensor that ends its
 * entry. */
static hop_status load(hop_frame *frame) {
  hop_stored_tensor stored;
  hop_device device;
  void *entry;
  HOP_TRY(hop_lua_stored_tensor(frame, &stored));
  HOP_TRY(hop_lua_device(frame, 5, &device));
  HOP_TRY(open_entry(frame, 6, &entry));
  hop_status status = skip(frame->context, entry, stored.position);
  if (status == HOP_OK) status = hop_lua_read_stream(frame, &stored, device, read_entry, entry);
  if (status == HOP_OK) status = reach_end(frame->context, entry);
  hop_libzip.fclose(entry);
  return status;
}

const hop_lua_function hop_lua_zip_reader[] = {
    {"open", open_archive, .arguments = 1, .part_of = "load"},
    {"close", close_archive, .arguments = 1, .part_of = "load"},
    {"describe", describe, .arguments = 2, .part_of = "load"},
    {"head", head, .arguments = 3, .part_of = "load"},
    {"verify", verify, .arguments = 3, .part_of = "load"},
    {"load", load, .arguments = 7, .tensors = 1},
    {0},
};
