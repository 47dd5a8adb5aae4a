#include <krpc/address.h>

#include "support/checks.h"

namespace krpc::test {
namespace {

TEST(AddressTest, ReadsItsOwnText) {
  for (const char* text :
       {"db-1.example:7051", "127.0.0.1:0", "[::1]:65535", "[fe80::1%lo]:1", "unix:/a:b c", "unix:@x"}) {
    EXPECT_TRUE(Succeeded(Address(text).status()));
    EXPECT_EQ(Address(text).ToString(), text);
  }
}

TEST(AddressTest, GivesItsParts) {
  const Address tcp = "[::1]:80";
  EXPECT_EQ(tcp.host(), "::1");
  EXPECT_EQ(tcp.port(), 80);
  EXPECT_FALSE(tcp.is_unix());
  EXPECT_EQ(tcp, Address("::1", 80));
  EXPECT_NE(tcp, Address("::1", 81));
  EXPECT_TRUE(Address("unix:@x").is_unix());
  EXPECT_EQ(Address("unix:@x").path(), "@x");
}

TEST(AddressTest, KeepsItsScheme) {
  for (const char* text : {"grpc://h:80", "grpcs://[::1]:80", "grpc://unix:@x", "grpcs://a:1,grpcs://b:2"}) {
    EXPECT_EQ(Address(text).ToString(), text);
  }
  EXPECT_EQ(Address("grpcs://a:1,grpcs://b:2").scheme(), Address::Scheme::kGrpcs);
  EXPECT_EQ(Address("grpc://h:80").host(), "h");
  EXPECT_NE(Address("grpc://h:80"), Address("h:80"));
  EXPECT_TRUE(Failed(Address("grpcs://a:1,b:2").status(), StatusCode::kInvalidArgument, "before every address"));
}

TEST(AddressTest, SaysWhatIsWrong) {
  const auto expect = [](const std::string& text, std::string_view words) {
    EXPECT_TRUE(Failed(Address(text).status(), StatusCode::kInvalidArgument, words)) << text;
  };
  for (const char* text : {"", "host", "[::1]"}) expect(text, "no port");
  for (const char* text : {"h:", "h:65536", "h:-1", "h:+1", "h:80 ", "h:0x50", "h:http"}) expect(text, "port is not");
  for (const char* text : {":80", "[]:80"}) expect(text, "no host");
  expect("::1:80", "more than one colon");
  for (const char* text : {"http://h:80", "dns:///h"}) expect(text, "grpc://");
  for (const char* text : {"a b:80", "a\n:80", "[h:80"}) expect(text, "its host has");
  expect(std::string("a\0b:80", 6), "its host has");
  expect("[::g]:80", "IPv6");
  expect("unix:" + std::string(108, 'x'), "107 bytes");
  EXPECT_FALSE(Address("[::1]", 80).status().ok());
  EXPECT_FALSE(Address().status().ok());
}

}  // namespace
}  // namespace krpc::test
