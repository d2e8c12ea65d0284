#include "rpc_server/store.h"

#include "support/hash.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

class StoreTest : public testing::Test {
 protected:
  // In chunks of ten bytes, after one that declares a size.
  std::string upload(const std::string& contents, int64_t declared, const std::string& name = "") {
    chunks_read = 0;
    store.keep_upload([&](v1::FileChunk& chunk) {
      const size_t start = 10 * (std::max(chunks_read, 1) - 1);
      if (start >= contents.size()) return false;
      chunk.set_name(name.empty() ? sha256(contents) : name);
      chunk.set_size(chunks_read == 0 ? declared : 0);
      chunk.set_data(chunks_read++ == 0 ? "" : contents.substr(start, 10));
      return true;
    });
    return sha256(contents);
  }

  std::string upload(char letter, int64_t bytes) { return upload(std::string(bytes, letter), bytes); }

  StagedModel stage(const std::vector<std::pair<std::string, std::string>>& files) {
    v1::ModelRequest model;
    for (const auto& [path, hash] : files) {
      v1::ModelFile& file = *model.add_files();
      file.set_path(path);
      file.set_sha256(hash);
    }
    return store.stage(model);
  }

  TemporaryFolder folder;
  Store store{folder.path(), {.upload_bytes = 100, .store_bytes = 250}};
  int chunks_read = 0;
};

TEST_F(StoreTest, AnOversizedUploadIsRefusedAtItsFirstChunk) {
  EXPECT_THAT([&] { upload('a', 101); }, is_refused("--max-upload"));
  EXPECT_EQ(chunks_read, 1);
  EXPECT_EQ(store.bytes(), 0);
  EXPECT_TRUE(store.has(upload('a', 100)));
}

TEST_F(StoreTest, OneThatHidesItsSizeIsCutOffAtTheLimit) {
  EXPECT_THAT([&] { upload(std::string(10'000, 'a'), 0); }, is_refused("--max-upload"));
  EXPECT_EQ(chunks_read, 12);
  EXPECT_EQ(store.bytes(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path() / "scratch"));
}

TEST_F(StoreTest, TheLimitIsOnAModelsFilesTogether) {
  EXPECT_THAT([&] { stage({{"m", upload('a', 60)}, {"w", upload('b', 60)}}); }, is_refused("--max-upload"));
}

TEST_F(StoreTest, NamesAndPathsAreChecked) {
  EXPECT_THAT([&] { upload("contents", 8, sha256("others")); }, is_refused("cut short"));
  EXPECT_THAT([&] { upload("contents", 8, "../outside"); }, is_refused("plain file name"));
  for (const char* path : {"../m", "a/../../m", "/m"})
    EXPECT_THAT([&] { stage({{path, upload('a', 1)}}); }, is_refused("outside"));
}

TEST_F(StoreTest, WhatWasUsedLongestAgoGoesUnlessAJobHoldsIt) {
  const std::string held = upload('a', 80);
  const StagedModel job = stage({{"m", held}});
  const std::string old = upload('b', 80);
  const std::string recent = upload('c', 80);
  std::filesystem::last_write_time(folder.path() / "uploads" / old,
                                   std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
  std::filesystem::last_write_time(folder.path() / "uploads" / held,
                                   std::filesystem::file_time_type::clock::now() - std::chrono::hours(2));
  const StagedModel second_job = stage({{"m", upload('d', 80)}});
  EXPECT_FALSE(store.has(old));
  EXPECT_TRUE(store.has(held) && store.has(recent));
  EXPECT_THAT([&] { upload('e', 100); }, throws(Fault::failure, "--max-store"));
  EXPECT_EQ(store.bytes(), 240);
}

TEST_F(StoreTest, ItHasOneServer) {
  EXPECT_THAT([&] { const Store second(folder.path(), {}); }, throws(Fault::failure, "another server"));
}

}  // namespace
}  // namespace hone::test
