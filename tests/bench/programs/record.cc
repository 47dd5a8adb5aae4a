#include "programs/record.h"

#include <algorithm>
#include <string>

namespace krpc_bench {
namespace {

// Protobuf's own comparison goes through reflection, and would take longer than the call.
bool SameItem(const Record::Item& a, const Record::Item& b) {
  return a.id() == b.id() && a.name() == b.name() && a.price() == b.price() && a.quantity() == b.quantity() &&
         a.place().latitude() == b.place().latitude() && a.place().longitude() == b.place().longitude() &&
         a.place().city() == b.place().city() &&
         std::equal(a.tags().begin(), a.tags().end(), b.tags().begin(), b.tags().end());
}

}  // namespace

Record MakeRecord() {
  constexpr int kItems = 18;
  Record record;
  record.set_id(7'000'000'001);
  record.set_owner("accounts@example.com");
  for (int i = 1; i <= kItems; ++i) {
    Record::Item& item = *record.add_items();
    item.set_id(900'000'000'000 + i);
    item.set_name("galvanized bracket " + std::to_string(100 + i));
    item.set_price(2.25 * i);
    item.set_quantity(150 * i);
    item.mutable_place()->set_latitude(50.5 + i);
    item.mutable_place()->set_longitude(4.5 + i);
    item.mutable_place()->set_city("Rotterdam");
    item.add_tags("steel");
    item.add_tags("outdoor");
  }
  return record;
}

void EndRecord(Lane& lane, const Record& request, const Record& reply) {
  if (request.id() != reply.id() || request.owner() != reply.owner() ||
      !std::equal(request.items().begin(), request.items().end(), reply.items().begin(), reply.items().end(),
                  SameItem)) {
    Fail("a record does not match its request");
  }
  lane.End(reply.data());
}

}  // namespace krpc_bench
