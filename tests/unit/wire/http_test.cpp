#include "cordon/wire/http.hpp"

#include <gtest/gtest.h>

namespace cordon::wire::http {
namespace {

using namespace std::string_literals;
using Kind = Framing::Kind;

std::string post(const std::string& fields) { return "POST / HTTP/1.1\r\n" + fields + "\r\n\r\n"; }

TEST(HttpRequest, IsIncompleteUntilItsEmptyLine) {
  const std::string head = "\r\nPUT /a?b HTTP/1.1\r\nhOsT:  a.test \r\nContent-Length: 4\r\n\r\n";
  for (std::size_t size = 0; size < head.size(); ++size) {
    ASSERT_EQ(parse_request(head.substr(0, size)).progress, Progress::kIncomplete) << size;
  }
  const Parsed<Request> parsed = parse_request(head + "body");
  ASSERT_TRUE(parsed.done());
  EXPECT_EQ(parsed.size, head.size());
  EXPECT_EQ(parsed.value.find("Host"), "a.test");
  EXPECT_EQ(parsed.value.framing.length, 4);
  EXPECT_EQ(parsed.value.text(), "PUT /a?b HTTP/1.1\r\nhOsT: a.test\r\nContent-Length: 4\r\n\r\n");
}

TEST(HttpRequest, WhatServersReadDifferentlyIsInvalid) {
  const std::pair<const char*, std::string> cases[] = {
      {"length and coding", post("Content-Length: 4\r\nTransfer-Encoding: chunked")},
      {"coding and length", post("Transfer-Encoding: chunked\r\nContent-Length: 4")},
      {"two equal lengths", post("Content-Length: 4\r\nContent-Length: 4")},
      {"a list of lengths", post("Content-Length: 4, 4")},
      {"a signed length", post("Content-Length: +4")},
      {"a length that may be octal", post("Content-Length: 010")},
      {"a length past 64 bits", post("Content-Length: 18446744073709551617")},
      {"an empty length", post("Content-Length:")},
      {"another coding", post("Transfer-Encoding: gzip, chunked")},
      {"an unknown coding", post("Transfer-Encoding: xchunked")},
      {"chunks in HTTP/1.0", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"},
      {"a blank before the colon", post("Host : b.test")},
      {"a folded line", post("X: y\r\n Host: b.test")},
      {"a bare LF", post("X: y\nHost: b.test")},
      {"a bare CR", post("X: y\rHost: b.test")},
      {"a NUL", post("Host: a.test\0.b.test"s)},
      {"two hosts", post("Host: a.test\r\nhost: b.test")},
      {"two blanks in the request line", "GET  / HTTP/1.1\r\n\r\n"},
      {"a tab in the target", "GET /a\tb HTTP/1.1\r\n\r\n"},
      {"no version", "GET /\r\n\r\n"},
      {"a later version", "GET / HTTP/1.2\r\n\r\n"},
  };
  ASSERT_TRUE(parse_request(post("Transfer-Encoding: Chunked")).done());
  for (const auto& [why, bytes] : cases) {
    EXPECT_EQ(parse_request(bytes).progress, Progress::kInvalid) << why;
  }
}

TEST(HttpRequest, SizeAndNumberOfFieldsAreLimited) {
  EXPECT_TRUE(parse_request(post("X: " + std::string(kMaxHead - 100, 'x'))).done());
  EXPECT_EQ(parse_request("GET /" + std::string(kMaxHead, 'x')).progress, Progress::kInvalid);
  std::string fields = "X: y";
  for (std::size_t count = 1; count < kMaxFields; ++count) fields += "\r\nX: y";
  EXPECT_TRUE(parse_request(post(fields)).done());
  EXPECT_EQ(parse_request(post(fields + "\r\nX: y")).progress, Progress::kInvalid);
}

TEST(HttpResponse, ItsBodyDependsOnStatusAndMethod) {
  const auto body = [](const std::string& start, std::string_view method) {
    return parse_response("HTTP/1.1 " + start + "\r\n\r\n", method).value.framing;
  };
  EXPECT_EQ(body("200 OK\r\nContent-Length: 5", "GET").length, 5);
  EXPECT_EQ(body("200 OK\r\nTransfer-Encoding: chunked", "GET").kind, Kind::kChunked);
  EXPECT_EQ(body("200 OK", "GET").kind, Kind::kUntilClose);
  EXPECT_FALSE(body("200 OK\r\nContent-Length: 5", "HEAD").has_body());
  EXPECT_FALSE(body("304 Not Modified\r\nContent-Length: 5", "GET").has_body());
  EXPECT_FALSE(body("200 OK", "CONNECT").has_body());
  EXPECT_TRUE(body("403 Forbidden", "CONNECT").has_body());
}

TEST(HttpTarget, OnlyPlainHttpWithoutAUserIsAbsolute) {
  EXPECT_EQ(AbsoluteTarget::parse("HTTP://a.test:81?q")->authority, "a.test:81");
  EXPECT_EQ(AbsoluteTarget::parse("http://a.test?q")->path, "/?q");
  for (const char* target : {"/a", "https://a.test/", "http://a.test@b.test/", "http:///a",
                             "http://a.test\\.b.test/", "http://a.test#b"}) {
    EXPECT_FALSE(AbsoluteTarget::parse(target)) << target;
  }
}

TEST(HttpBody, ChunksEndAtTheSameByteHoweverTheyArrive) {
  const std::string body = "5;a=b\r\nhello\r\n00A\r\n0\r\n\r\n56789\r\n0\r\nSum: 1\r\n\r\n";
  const std::string bytes = body + "GET";
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    BodyScanner scanner({Kind::kChunked});
    std::size_t used = scanner.scan(bytes.substr(0, cut));
    used += scanner.scan(bytes.substr(cut));
    EXPECT_EQ(used, body.size()) << cut;
    EXPECT_EQ(scanner.progress(), Progress::kDone) << cut;
  }
}

TEST(HttpBody, SloppyChunksAreInvalid) {
  const std::string cases[] = {
      "5\nhello\r\n", "5\r\nhello\n", "5\r\nhelloXX", "0x5\r\n",
      " 5\r\n",       "5 \r\n",       "-1\r\n",       "100000005\r\n",
      "5;a\nb\r\n",   "0\r\nGET / H", "0\r\n\n",      "5;" + std::string(kMaxChunkText, 'x'),
  };
  for (const std::string& bytes : cases) {
    BodyScanner scanner({Kind::kChunked});
    scanner.scan(bytes);
    EXPECT_EQ(scanner.progress(), Progress::kInvalid) << bytes;
  }
}

}  // namespace
}  // namespace cordon::wire::http
