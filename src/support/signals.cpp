#include "support/signals.h"

#include "support/error.h"
#include "support/text.h"

#include <atomic>
#include <csignal>
#include <unistd.h>

namespace restep {
namespace {

/// A thread holds a few files at a time. Any beyond this many go unwatched.
constexpr size_t slotCount = 4096;
std::atomic<const SignalWatch *> slots[slotCount];
std::atomic<bool> ending = false;

void waitForTheEnd() {
  while (true)
    pause();
}

/// Lets one thread through, with the temporary files gone.
void beginEnding() {
  if (ending.exchange(true))
    waitForTheEnd();
  for (const auto &slot : slots)
    if (const SignalWatch *watch = slot; watch && watch->kind == SignalWatch::Kind::temporary)
      unlink(watch->text.c_str());
}

void endBy(int signal) {
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void onSignal(int signal, siginfo_t *info, void *) {
  if (signal == SIGPIPE || signal == SIGXFSZ)
    return;
  beginEnding();
  if (signal != SIGBUS)
    return endBy(signal);
  const auto *address = static_cast<const uint8_t *>(info->si_addr);
  for (const auto &slot : slots) {
    const SignalWatch *watch = slot;
    if (watch && address >= watch->mapping.begin() && address < watch->mapping.end()) {
      std::ignore = write(STDERR_FILENO, watch->text.data(), watch->text.size());
      _exit(static_cast<int>(Status::badInput));
    }
  }
  endBy(signal);
}

std::string textOf(SignalWatch::Kind kind, StringRef path) {
  if (kind == SignalWatch::Kind::temporary)
    return path.str();
  return "restep: " + printable(path) + ": " + changedWhileRead.str() + "\n";
}

} // namespace

void endCleanlyOnSignals() {
  struct sigaction action{};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGHUP, SIGINT, SIGTERM, SIGBUS, SIGPIPE, SIGXFSZ}) {
    // A signal that `nohup` or a shell turned off stays off.
    struct sigaction old{};
    if (sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
}

SignalWatch::SignalWatch(Kind kind, StringRef path, Bytes mapping)
    : kind(kind), text(textOf(kind, path)), mapping(mapping) {
  for (; slot < slotCount; ++slot)
    if (const SignalWatch *none = nullptr; slots[slot].compare_exchange_strong(none, this))
      break;
  // A handler has passed this slot already, so the file must not come into being.
  if (ending)
    waitForTheEnd();
}

SignalWatch::~SignalWatch() {
  if (slot < slotCount)
    slots[slot] = nullptr;
  // A handler may still be reading this object.
  if (ending)
    waitForTheEnd();
}

} // namespace restep
