#include "driver/files/attributes.h"

#include <chrono>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace restep::driver {
namespace {

constexpr const char *copyMark = "user.restep.copy";
using Nanoseconds = std::chrono::nanoseconds;

std::string markFor(const struct stat &status) {
  if (S_ISDIR(status.st_mode))
    return "folder";
  return std::to_string(status.st_size) + " " + std::to_string(modifiedAt(status));
}

std::string attributeNames(const std::string &path) {
  std::string names(std::max<ssize_t>(listxattr(path.c_str(), nullptr, 0), 0), '\0');
  if (!names.empty())
    names.resize(std::max<ssize_t>(listxattr(path.c_str(), names.data(), names.size()), 0));
  return names;
}

} // namespace

std::vector<std::string> copyAttributes(const std::string &source, const struct stat &status,
                                        int descriptor) {
  // The order matters: a new owner clears capabilities and set-ID bits, and a read-only mode
  // forbids setting attributes.
  std::vector<std::string> lost;
  mode_t mode = status.st_mode & ALLPERMS;
  if (fchown(descriptor, status.st_uid, status.st_gid)) {
    std::ignore = fchown(descriptor, -1, status.st_gid);
    lost.emplace_back("owner");
    mode &= ~(S_ISUID | S_ISGID);
  }

  // A new file inherits its folder's default ACL, which the old one may not have had.
  fremovexattr(descriptor, "system.posix_acl_access");
  std::string names = attributeNames(source);
  for (StringRef rest = names; !rest.empty(); rest = rest.split('\0').second) {
    std::string name = rest.split('\0').first.str(), value(XATTR_SIZE_MAX, '\0');
    if (name == copyMark)
      continue;
    ssize_t size = getxattr(source.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0 || fsetxattr(descriptor, name.c_str(), value.data(), size, 0))
      lost.push_back("attribute " + name);
  }

  if (fchmod(descriptor, mode))
    lost.emplace_back("mode");
  return lost;
}

void copyTimes(const struct stat &status, int descriptor) {
  const timespec times[] = {status.st_atim, status.st_mtim};
  futimens(descriptor, times);
}

int64_t modifiedAt(const struct stat &status) {
  // A time past the year 2262 wraps around.
  return static_cast<int64_t>(status.st_mtim.tv_sec * uint64_t{std::nano::den} +
                              status.st_mtim.tv_nsec);
}

void setModified(int descriptor, int64_t nanoseconds) {
  auto seconds = std::chrono::floor<std::chrono::seconds>(Nanoseconds(nanoseconds));
  const timespec times[] = {{0, UTIME_OMIT},
                            {seconds.count(), (Nanoseconds(nanoseconds) - seconds).count()}};
  futimens(descriptor, times);
}

void markAsCopy(int descriptor) {
  // Without the mark, it is only never removed unasked.
  if (struct stat status{}; !fstat(descriptor, &status)) {
    std::string mark = markFor(status);
    fsetxattr(descriptor, copyMark, mark.data(), mark.size(), 0);
  }
}

bool isMarkedAsCopy(const std::string &path, const struct stat &status) {
  std::array<char, 64> mark{};
  return getxattr(path.c_str(), copyMark, mark.data(), mark.size() - 1) > 0 &&
         mark.data() == markFor(status);
}

} // namespace restep::driver
