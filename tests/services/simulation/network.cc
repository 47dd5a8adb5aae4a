#include "simulation/network.h"

#include <utility>

namespace krpc::simulation {
namespace {

template <typename Message>
Message Parsed(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw std::runtime_error("cannot parse a " + message.GetTypeName());
  return message;
}

// Gives a request to the core that takes its kind.
template <typename Call>
void Serve(Process& server, const typename Call::Request& request, const std::vector<Sidecar>& sidecars,
           const Network::Respond& respond) {
  if constexpr (std::is_same_v<Call, control::internal::CancelCall>) {
    respond(server.node->Handle(request).SerializeAsString());
  } else if constexpr (std::is_same_v<typename Call::Proxy, control::ControlServiceProxy>) {
    respond(server.node->Handle(request, sidecars).SerializeAsString());
  } else {
    server.controller->Handle(request, [respond](const Result<typename Call::Response>& answer) {
      if (!answer.ok()) return respond(answer.status());
      respond(answer->SerializeAsString());
    });
  }
}

template <typename Transport>
class Wire final : public Transport {
 public:
  Wire(Network& network, Process& from) : network_(network), from_(from) {}

  void Send(typename Transport::AnyCall any) override {
    std::visit([this](auto& call) { this->Carry(call); }, any);
  }

 private:
  template <typename Call>
  void Carry(Call& typed) {
    Network::Call call;
    call.to = typed.to.status().ok() ? typed.to.ToString() : kControllerAddress;
    call.kind = Call::Request::descriptor()->name();
    call.request = typed.request.SerializeAsString();
    call.deadline = typed.deadline;
    for (const Sidecar& sidecar : typed.sidecars) call.sidecar_bytes += sidecar.size();
    call.serve = [sidecars = typed.sidecars](Process& server, const std::string& bytes,
                                             const Network::Respond& respond) {
      Serve<Call>(server, Parsed<typename Call::Request>(bytes), sidecars, respond);
    };
    call.done = [done = std::move(typed.done)](const Result<std::string>& answer) {
      if (!answer.ok()) return done(answer.status());
      done(Parsed<typename Call::Response>(*answer));
    };
    network_.Send(from_, std::move(call));
  }

  Network& network_;
  Process& from_;
};

}  // namespace

struct Network::Flight {
  Process& from;
  Call call;
  World::TaskId timeout{};
};

std::shared_ptr<Process> Network::Boot(const std::string& address) {
  listeners_[address] = processes_.emplace_back(std::make_shared<Process>(world_, address)).get();
  return processes_.back();
}

std::shared_ptr<control::internal::Transport> Network::ControlTransport(Process& from) {
  return std::make_shared<Wire<control::internal::Transport>>(*this, from);
}

std::shared_ptr<admission::internal::Transport> Network::AdmissionTransport(Process& from) {
  return std::make_shared<Wire<admission::internal::Transport>>(*this, from);
}

void Network::Send(Process& from, Call call) {
  if (!from.alive) return;
  Traffic& counts = traffic[call.kind];
  ++counts.calls;
  counts.bytes += call.request.size() + call.sidecar_bytes;

  const auto flight = std::make_shared<Flight>(Flight{from, std::move(call)});
  flight->timeout =
      world_.At(flight->call.deadline, [this, flight] { Complete(*flight, Status::TimedOut("the call timed out")); });
  const int copies = world_.Chance(weather.repeated) ? 2 : 1;
  for (int i = 0; i < copies; ++i) {
    Carry(from.address, flight->call.to, [this, flight, copies] { Deliver(flight, copies == 1); });
  }
}

void Network::Cut(const std::string& from, const std::string& to, Duration length) {
  world_.After(length, [this, cut = cuts_.emplace(from, to)] { cuts_.erase(cut); });
}

void Network::Carry(const std::string& from, const std::string& to, std::function<void()> arrive) {
  const bool is_cut =
      !cuts_.empty() && (cuts_.contains({from, to}) || cuts_.contains({from, ""}) || cuts_.contains({"", to}));
  if (is_cut || world_.Chance(weather.lost)) return;
  Duration longest = 2ms;
  if (world_.Chance(weather.delayed)) longest = world_.Chance(10) ? 20s : 3s;
  world_.After(world_.Between(100us, longest), std::move(arrive));
}

void Network::Deliver(const std::shared_ptr<Flight>& flight, bool is_only_copy) {
  const Respond respond = [this, flight](const Result<std::string>& answer) {
    if (answer.ok()) traffic[flight->call.kind].bytes += answer->size();
    Carry(flight->call.to, flight->from.address, [this, flight, answer] { Complete(*flight, answer); });
  };
  Process& server = *listeners_.at(flight->call.to);
  world_.Trace(flight->call.request);
  if (server.alive) {
    ++server.steps;
    flight->call.serve(server, flight->call.request, respond);
  } else if (world_.Chance(50)) {  // Or else its machine is down too.
    respond(Status(StatusCode::kNetworkError, "connection refused",
                   is_only_copy ? Execution::kNotRun : Execution::kMayHaveRun));
  }
}

void Network::Complete(Flight& flight, Result<std::string> result) {
  const Respond done = std::exchange(flight.call.done, nullptr);
  if (!done) return;
  world_.Cancel(flight.timeout);
  world_.Trace(result.ok() ? *result : result.status().message());
  ++flight.from.steps;
  done(std::move(result));
}

}  // namespace krpc::simulation
