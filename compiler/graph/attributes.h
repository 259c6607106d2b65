#pragma once

#include <span>
#include <tuple>

#include "compiler/index/index_mode.h"
#include "tvjit/dims.h"
#include "tvjit/op.h"

/// What a primitive needs to know besides its inputs, type and shape.
///
/// Each struct holds integers, enumerators and flags, and may end in a List. An operation keeps it as one
/// word for each field, and those words go into the key of the plan cache. So a new field is part of that
/// key.
namespace tvjit::attribute {

/// It shows the words that it was unpacked from, and lives no longer than they do.
using List = std::span<const int64_t>;

struct Input {
  int64_t buffer, offset;
  List strides;
};

struct Scalar {
  int64_t slot;  ///< A `c128` takes the next one too.
};

struct Literal {
  int64_t value;
};

struct Arange {
  int64_t start, step;
};

struct Subscript {
  /// The axis `from` of the input, walked from `start` in steps, becomes the axis `to`. An integer has no
  /// `to`, and a new axis has no `from`: those are -1.
  struct Item {
    int from, to;
    int64_t start, step;
  };

  /// A start and a step for each item. Step 0 is an integer, or with start -1 a new axis.
  List pairs;

  void for_each_item(const auto& visit) const {
    int from = 0, to = 0;
    for (size_t at = 0; at < pairs.size(); at += 2) {
      const int64_t start = pairs[at], step = pairs[at + 1];
      visit(Item{start < 0 ? -1 : from++, start >= 0 && step == 0 ? -1 : to++, start, step});
    }
  }
};

struct Axes {
  List axes;
};

struct Diagonal {
  int64_t offset;
  int axis1, axis2;
};

struct Windows {
  int axis;
  int64_t step;
};

struct AsStrided {
  int64_t offset;
  List strides;
};

struct Pad {
  PadMode mode;
  List before;
};

struct Roll {
  List shifts;  ///< One in `[0, extent)` for each axis.
};

struct Concat {
  int axis;
};

/// There are `count` indices, for the axes from `axis` on. The flags are for Put.
struct Indexing {
  int axis, count;
  IndexMode mode;
  bool adds = false, unique = false;
};

struct Elementwise {
  Op op;
};

/// Folds the row-major flattening of some axes, none of them empty, and leaves each with the extent 1.
struct Reduce {
  Op op;  ///< Add, Multiply, Minimum or Maximum.
  List axes;
};

namespace detail {

/// Becomes whichever field it initialises, and moves on.
struct NextField {
  operator List() const { return *words; }
  template <class T>
    requires std::is_scalar_v<T>
  operator T() const {
    return static_cast<T>(std::exchange(*words, words->subspan(1)).front());
  }
  List* words;
};

/// A struct can be initialised from no more values than it has fields.
template <class Struct, class... Fields>
constexpr size_t count_fields() {
  if constexpr (requires(Fields... fields, NextField next) { Struct{fields..., next}; })
    return count_fields<Struct, Fields..., NextField>();
  return sizeof...(Fields);
}

template <class Struct>
auto fields_of(const Struct& attributes) {
  constexpr size_t kCount = count_fields<Struct>();
  if constexpr (kCount == 1) {
    const auto& [a] = attributes;
    return std::tie(a);
  } else if constexpr (kCount == 2) {
    const auto& [a, b] = attributes;
    return std::tie(a, b);
  } else if constexpr (kCount == 3) {
    const auto& [a, b, c] = attributes;
    return std::tie(a, b, c);
  } else if constexpr (kCount == 4) {
    const auto& [a, b, c, d] = attributes;
    return std::tie(a, b, c, d);
  } else {
    const auto& [a, b, c, d, e] = attributes;
    return std::tie(a, b, c, d, e);
  }
}

inline void append(Dims& words, List list) { words.append(list); }
inline void append(Dims& words, auto field) { words.push_back(static_cast<int64_t>(field)); }

}  // namespace detail

template <class Struct>
[[gnu::always_inline]] inline Dims pack(const Struct& attributes) {
  Dims words;
  std::apply([&](auto... fields) { (detail::append(words, fields), ...); }, detail::fields_of(attributes));
  return words;
}

template <class Struct>
Struct unpack(List words) {
  return [&]<size_t... K>(std::index_sequence<K...>) {
    return Struct{(void(K), detail::NextField{&words})...};
  }(std::make_index_sequence<detail::count_fields<Struct>()>());
}

}  // namespace tvjit::attribute
