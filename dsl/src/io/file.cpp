// Maps and replaces files through POSIX.
#include "io/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Makes the cost of a system call vanish, and stays in L2 between conversion and writing.
constexpr index_t write_buffer_bytes = 256 << 10;

/// The most that one page fault maps: a huge page, on common CPUs.
constexpr index_t fault_bytes = 2 << 20;

/// Where Linux, too, decides that links form a loop.
constexpr int most_links = 40;

[[noreturn]] void fail_with_errno(const std::string& path, const char* action) {
  const int cause = errno;
  fail(path, "cannot ", action, ": ", std::generic_category().message(cause));
}

void check_regular(const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail(path, "is a directory");
  if (!S_ISREG(status.st_mode)) fail(path, "is not a regular file");
}

/// A file that is open for reading.
class input_file {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit input_file(const std::string& path)
      : path_(path), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) fail_with_errno(path, "open");
  }
  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;
  ~input_file() { ::close(descriptor_); }

  int descriptor() const { return descriptor_; }

  /// Throws unless the file is a regular one.
  std::size_t size() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) fail_with_errno(path_, "open");
    check_regular(path_, status);
    return static_cast<std::size_t>(status.st_size);
  }

 private:
  std::string path_;
  int descriptor_;
};

// Renaming onto a link would replace the link and leave its file as it was.
std::string follow_links(fs::path path) {
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

// In the same directory, because a rename cannot cross file systems.
std::string temporary_beside(const fs::path& target) {
  static std::atomic<unsigned> serial;
  return target.parent_path() / text(".weft-", ::getpid(), "-", serial++, ".tmp");
}

}  // namespace

void mapped_file::evict(std::span<const std::byte> range) const {
  if (!owner || range.empty()) return;
  // Reading the range has mapped pages around it, also of neighbours that were evicted before. They
  // all go, which is harmless as the mapping is never written.
  const index_t from = range.data() - mapping.data();
  const index_t first = std::max<index_t>(from / fault_bytes - 1, 0) * fault_bytes;
  const auto end = std::min<index_t>(from + std::ssize(range) + fault_bytes, std::ssize(mapping));
  ::madvise(const_cast<std::byte*>(mapping.data()) + first, static_cast<std::size_t>(end - first),
            MADV_DONTNEED);
}

mapped_file mapped_file::part(std::span<const std::byte> range) const {
  if (!owner) return {range};
  return {
      range, {range.data(), [whole = *this, range](const void*) { whole.evict(range); }}, mapping};
}

std::size_t regular_file_size(const std::string& path) { return input_file(path).size(); }

mapped_file map_file(const std::string& path) {
  const input_file file(path);
  const std::size_t size = file.size();
  if (size == 0) return {};

  void* memory = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (memory == MAP_FAILED) fail_with_errno(path, "map");
  const std::span bytes(static_cast<const std::byte*>(memory), size);
  return {bytes, std::shared_ptr<void>(memory, [size](void* start) { ::munmap(start, size); }),
          bytes};
}

std::uint64_t read_little_endian(std::span<const std::byte> bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

std::string little_endian_bytes(std::uint64_t value, std::size_t size) {
  return {reinterpret_cast<const char*>(&value), size};
}

replacement_file::replacement_file(std::string path)
    : path_(std::move(path)), target_(follow_links(path_)) {
  struct stat old{};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_with_errno(path_, "write");
  if (exists) {
    // A rename would ask neither question.
    check_regular(path_, old);
    if (::access(path_.c_str(), W_OK) != 0) fail_with_errno(path_, "write");
  }

  const mode_t permissions = exists ? old.st_mode & 0777 : 0666;
  do {
    temporary_ = temporary_beside(target_);
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_with_errno(path_, "write");

  // Restores what the umask removed. File systems without permissions refuse, which is harmless.
  if (exists) ::fchmod(descriptor_, permissions);
}

replacement_file::~replacement_file() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void replacement_file::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno(path_, "write");
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void replacement_file::write(const stored_array& array, dtype type) {
  const index_t total = volume(array.layout.shape);
  const index_t step = std::min(total, write_buffer_bytes / size_of(type));
  const std::shared_ptr<void> buffer = allocate(step * size_of(type));
  for (index_t first = 0; first < total; first += step) {
    const index_t count = std::min(step, total - first);
    convert(path_, array, first, count, type, buffer.get());
    write({static_cast<char*>(buffer.get()), static_cast<std::size_t>(count * size_of(type))});
  }
}

void replacement_file::write_by_name(const std::function<void(const std::string&)>& write) {
  struct stat ours{};
  if (::fstat(descriptor_, &ours) != 0) fail_with_errno(path_, "write");
  write(temporary_);
  // The name may now belong to another file, which is the one to sync.
  ::close(std::exchange(descriptor_, -1));
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno(path_, "write");
  ::fchmod(descriptor_, ours.st_mode & 0777);
}

void replacement_file::commit() {
  // Unsynced, a power cut could keep the rename and lose the contents.
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0 ||
      ::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with_errno(path_, "write");
  }
  temporary_.clear();
}

}  // namespace weft::detail
