#include "compiler/cuda/requests.h"

#include <llvm/ADT/MapVector.h>

#include "compiler/schedule/access.h"

namespace tvjit::cuda {
namespace {

struct Member {
  int64_t byte;  ///< From the variable part of the offset.
  Expr value;
};

/// Accesses by buffer, element size, variable part of the offset, and condition.
using Key = std::tuple<int, int, Expr, Expr>;
using Groups = llvm::MapVector<Key, llvm::SmallVector<Member, 4>>;

void add(Groups& groups, int buffer, Expr offset, Expr condition, Expr value) {
  const int size = size_of(value->type);
  groups[{buffer, size, variable_part(offset), condition}].push_back({offset->number * size, value});
}

class Cover {
 public:
  Cover(const Nest& nest, bool is_store, const Key& key) : nest_(nest), is_store_(is_store) {
    std::tie(buffer_, size_, variable_, condition_) = key;
  }

  std::vector<Request> of(llvm::ArrayRef<Member> members) {
    const Buffer memory = is_shared(nest_, buffer_) ? Buffer{} : nest_.buffers[buffer_];
    const int widest =
        std::max(size_, std::min(alignment_of(memory, variable_, members[0].value->type), kVectorBytes));
    // Lanes that are a wide access apart would meet in the same banks with a narrow one.
    const bool stays_wide = !is_store_ && is_shared(nest_, buffer_);
    cover(members, widest, stays_wide ? widest : size_);
    return std::move(requests_);
  }

 private:
  [[nodiscard]] bool may_access(llvm::ArrayRef<Member> members, int width) const {
    if (is_store_) return std::ssize(members) * size_ == width;
    return members.back().byte + size_ - members.front().byte == width ||
           has_aligned_bounds(nest_.buffers[buffer_], width);
  }

  void cover(llvm::ArrayRef<Member> members, int width, int least) {
    while (!members.empty()) {
      const int64_t start = floor_div<int64_t>(members[0].byte, width) * width;
      const auto inside =
          members.take_while([&](const Member& member) { return member.byte < start + width; });
      members = members.drop_front(inside.size());
      const int64_t middle = start + width / 2;
      const bool needs_both_halves = inside.front().byte < middle && inside.back().byte >= middle;
      if (width > least && !(needs_both_halves && may_access(inside, width))) {
        cover(inside, width / 2, least);
        requests_.back().is_remnant |=
            !is_store_ && width == kVectorBytes && std::ssize(inside) * size_ == 3 * kWordBytes;
        continue;
      }
      Request request{is_store_, buffer_, width, quotient(variable_ + start / size_, width / size_),
                      condition_};
      for (const Member& member : inside)
        request.elements.push_back({member.value, static_cast<int>(member.byte - start)});
      requests_.push_back(std::move(request));
    }
  }

  const Nest& nest_;
  bool is_store_;
  int buffer_ = 0, size_ = 0;
  Expr variable_, condition_;
  std::vector<Request> requests_;
};

std::vector<Request> cover(const Nest& nest, bool is_store, Groups groups) {
  std::vector<Request> requests;
  for (auto& [key, members] : groups) {
    llvm::stable_sort(members, [](const Member& a, const Member& b) { return a.byte < b.byte; });
    // Points that store to one place may run in any order, so one of them will do.
    if (is_store)
      members.erase(llvm::unique(members, [](const Member& a, const Member& b) { return a.byte == b.byte; }),
                    members.end());
    llvm::append_range(requests, Cover(nest, is_store, key).of(members));
  }
  return requests;
}

}  // namespace

llvm::SmallVector<Expr, 8> unstaged_loads(const Nest& nest, llvm::ArrayRef<Store> stores) {
  auto loads = nodes_under(roots_of(stores), Kind::Load);
  llvm::erase_if(loads, [&](Expr load) {
    return llvm::any_of(nodes_under(load, Kind::Load),
                        [&](Expr part) { return is_shared(nest, part->number); });
  });
  return loads;
}

bool has_aligned_bounds(const Buffer& buffer, int width) {
  return known_divisor(buffer.begin) % width == 0 && known_divisor(buffer.end) % width == 0;
}

std::vector<Request> load_requests(const Nest& nest, llvm::ArrayRef<Expr> loads) {
  Groups groups;
  for (const Expr load : loads) add(groups, static_cast<int>(load->number), load[0], load[1], load);
  return cover(nest, /*is_store=*/false, std::move(groups));
}

std::vector<Request> store_requests(const Nest& nest, llvm::ArrayRef<Store> stores) {
  Groups groups;
  for (const Store& store : stores)
    if (store.kind == StoreKind::Set && !is_false(store.condition))
      add(groups, store.buffer, store.offset, store.condition, store.value);
  return cover(nest, /*is_store=*/true, std::move(groups));
}

std::vector<Request> requests_of(const Nest& nest, llvm::ArrayRef<Store> stores) {
  std::vector<Request> requests = load_requests(nest, nodes_under(roots_of(stores), Kind::Load));
  llvm::append_range(requests, store_requests(nest, stores));
  return requests;
}

}  // namespace tvjit::cuda
