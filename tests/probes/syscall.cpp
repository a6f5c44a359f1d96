// Usage: probe-syscall CALL...
// A CALL is "NUMBER,ARGUMENT,..." with numbers or "@text" as arguments, or "i386" for a getpid
// through that ABI. Prints a line for each: "ok", the errno's name, or the fatal signal's.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

int attempt(char* call) {
#ifdef __x86_64__
  if (std::string_view(call) == "i386") {
    long result = 20;
    asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
    return result < 0 ? static_cast<int>(-result) : 0;
  }
#endif
  std::array<unsigned long, 7> words{};
  for (unsigned long& word : words) {
    const char* text = ::strsep(&call, ",");
    if (text == nullptr) break;
    word =
        *text == '@' ? reinterpret_cast<unsigned long>(text + 1) : std::strtoul(text, nullptr, 0);
  }
  const auto [number, a, b, c, d, e, f] = words;
  return ::syscall(static_cast<long>(number), a, b, c, d, e, f) < 0 ? errno : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  for (int i = 1; i < argc; ++i) {
    if (::fork() == 0) ::_exit(attempt(argv[i]));
    int status = 0;
    ::wait(&status);
    if (WIFSIGNALED(status)) {
      std::printf("SIG%s\n", ::sigabbrev_np(WTERMSIG(status)));
    } else {
      std::puts(status == 0 ? "ok" : ::strerrorname_np(WEXITSTATUS(status)));
    }
  }
}
