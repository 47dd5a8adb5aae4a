#include "harness/delay_proxy.h"

#include <sys/socket.h>

#include <array>
#include <memory>
#include <semaphore>
#include <thread>

#include "harness/sockets.h"

namespace krpc_bench {
namespace {

// One direction: a ring of pieces, which one thread reads into and another writes from when they are due.
class DelayLine {
 public:
  void Fill(int socket, std::chrono::microseconds delay) {
    for (size_t next = 0;; ++next) {
      vacant_.acquire();
      Piece& piece = pieces_[next % kPieces];
      const ssize_t size = piece.size = recv(socket, piece.bytes.data(), piece.bytes.size(), 0);
      piece.due = std::chrono::steady_clock::now() + delay;
      filled_.release();
      if (size <= 0) return;
    }
  }

  void Drain(int socket) {
    for (size_t next = 0;; ++next) {
      filled_.acquire();
      const Piece& piece = pieces_[next % kPieces];
      std::this_thread::sleep_until(piece.due);
      if (piece.size <= 0 || send(socket, piece.bytes.data(), piece.size, MSG_NOSIGNAL) != piece.size) break;
      vacant_.release();
    }
    shutdown(socket, SHUT_WR);
  }

 private:
  static constexpr ptrdiff_t kPieces = 256;

  struct Piece {
    std::chrono::steady_clock::time_point due;
    ssize_t size;
    std::array<char, size_t{256} << 10> bytes;
  };

  std::counting_semaphore<> vacant_{kPieces};
  std::counting_semaphore<> filled_{0};
  std::array<Piece, kPieces> pieces_;
};

void Relay(int from, int to, std::chrono::microseconds delay) {
  const auto line = std::make_shared<DelayLine>();
  std::thread([=] { line->Fill(from, delay); }).detach();
  std::thread([=] { line->Drain(to); }).detach();
}

}  // namespace

uint16_t StartDelayProxy(uint16_t server_port, std::chrono::microseconds one_way) {
  const Listener listener = Listen();
  std::thread([=] {
    while (true) {
      const int client = Accept(listener);
      const int server = Connect(server_port);
      Relay(client, server, one_way);
      Relay(server, client, one_way);
    }
  }).detach();
  return listener.port;
}

}  // namespace krpc_bench
