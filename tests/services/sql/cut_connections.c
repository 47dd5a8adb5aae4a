// Preloaded into a daemon, this breaks its connections on SIGRTMIN. From outside, that would take privileges.

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

enum { kMostDescriptors = 4096 };

static void CutConnections(int signal_number) {
  const int saved_errno = errno;
  for (int descriptor = 0; descriptor < kMostDescriptors; ++descriptor) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof(peer);
    // A listener has no peer.
    if (getpeername(descriptor, (struct sockaddr*)&peer, &size) == 0 && peer.ss_family == AF_UNIX) {
      shutdown(descriptor, SHUT_RDWR);
    }
  }
  errno = saved_errno;
}

__attribute__((constructor)) static void Install(void) {
  const struct sigaction action = {.sa_handler = CutConnections, .sa_flags = SA_RESTART};
  sigaction(SIGRTMIN, &action, 0);
}
