#include "frontends/hook/child.h"

#include <csignal>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace restep::hook {
namespace {

sigset_t setOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (int signal : signals)
    sigaddset(&set, signal);
  return set;
}

int spawn(pid_t &child, ArrayRef<std::string> command, const sigset_t &mask) {
  std::vector<char *> arguments;
  for (const std::string &word : command)
    arguments.push_back(const_cast<char *>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int error = posix_spawnp(&child, arguments[0], nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

/// A key pressed at the terminal signals the whole group, the child included.
bool cameFromKeyboard(const siginfo_t &info) {
  return info.si_code == SI_KERNEL && (info.si_signo == SIGINT || info.si_signo == SIGQUIT);
}

} // namespace

Ending runChild(ArrayRef<std::string> command) {
  // If our parent left this ignored, the child would be reaped without us.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t awaited = setOf({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM});
  sigset_t inherited;
  sigprocmask(SIG_BLOCK, &awaited, &inherited);

  pid_t child = 0;
  if (int error = spawn(child, command, inherited))
    return {.startError = error};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info;
    if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD && !cameFromKeyboard(info))
      kill(child, info.si_signo);
  }
  return WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)}
                             : Ending{.status = WEXITSTATUS(status)};
}

void dieBy(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t set = setOf({signal});
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  raise(signal);
  _exit(128 + signal); // The first process of a container does not die of its own signals.
}

} // namespace restep::hook
