#include "lua/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, PERMISSIONS = 0777 };

/* Puts `name` in place of the last part of `path`, or of all of it if `name` is absolute. */
static bool move_to_sibling(char path[PATH_MAX], const char *name) {
  const char *slash = strrchr(path, '/');
  size_t kept = slash && name[0] != '/' ? slash + 1 - path : 0, size = strlen(name) + 1;
  if (kept + size > PATH_MAX) {
    errno = ENAMETOOLONG;
    return false;
  }
  memcpy(path + kept, name, size);
  return true;
}

/* A rename would replace the link itself. realpath cannot follow one to a file yet to be made. */
static bool follow_links(char path[PATH_MAX]) {
  for (int links = 0; links < MOST_LINKS; links++) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0) return true;
    target[length] = '\0';
    if (!move_to_sibling(path, target)) return false;
  }
  errno = ELOOP;
  return false;
}

/* mkstemp would ignore the umask. */
static bool create_beside_destination(hop_draft *draft, mode_t mode) {
  for (unsigned attempt = 0;; attempt++) {
    char name[64];
    snprintf(name, sizeof name, ".hop-%ld-%u.tmp", (long)getpid(), attempt);
    memcpy(draft->path, draft->destination, PATH_MAX);
    if (!move_to_sibling(draft->path, name)) return false;
    draft->descriptor = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft->descriptor >= 0) return true;
    if (errno != EEXIST) return false;
  }
}

/* As far as the user and the file system allow. Until then the draft is private. */
static void inherit_access(int descriptor, const struct stat *old) {
  bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                    fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
  fchmod(descriptor, old->st_mode & (same_group ? PERMISSIONS : PERMISSIONS & ~S_IRWXG));
}

const char *hop_draft_open(hop_draft *draft, const char *destination) {
  *draft = (hop_draft){.descriptor = -1};
  if (!move_to_sibling(draft->destination, destination) || !follow_links(draft->destination))
    return strerror(errno);
  struct stat old;
  bool replaces = stat(draft->destination, &old) == 0;
  if (!replaces && errno != ENOENT) return strerror(errno);
  if (replaces && !S_ISREG(old.st_mode)) return "it is not a regular file";
  if (replaces && access(draft->destination, W_OK) != 0) return strerror(errno);
  if (!create_beside_destination(draft, replaces ? 0600 : 0666)) return strerror(errno);
  if (replaces) inherit_access(draft->descriptor, &old);
  return NULL;
}

const char *hop_draft_write(hop_draft *draft, const void *bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    ssize_t written = write(draft->descriptor, (const char *)bytes + done, count - done);
    if (written >= 0)
      done += written;
    else if (errno != EINTR)
      return strerror(errno);
  }
  return NULL;
}

/* Makes the new name outlast a power cut. Some file systems cannot, and the save stands anyway. */
static void sync_folder(hop_draft *draft) {
  if (!move_to_sibling(draft->path, ".")) return;
  int folder = open(draft->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

const char *hop_draft_commit(hop_draft *draft) {
  int error = fsync(draft->descriptor) == 0 ? 0 : errno;
  if (close(draft->descriptor) != 0 && !error) error = errno;
  if (!error && rename(draft->path, draft->destination) != 0) error = errno;
  if (error) {
    unlink(draft->path);
    return strerror(error);
  }
  sync_folder(draft);
  return NULL;
}

void hop_draft_discard(hop_draft *draft) {
  close(draft->descriptor);
  unlink(draft->path);
}
