#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include "compiler/support/fail.h"
#include "runtime/stages/origins.h"

namespace tvjit::inspect {
namespace {

constexpr size_t kMostPanels = 6;    ///< On each side of the arrow.
constexpr size_t kMostStripes = 4;   ///< In a cell that is made from several elements.
constexpr int kMostCells = 64;       ///< Along one side of a panel.
constexpr int kMostNumbered = 1000;  ///< The elements of an input whose positions are written in the cells.
constexpr double kMostWork = 4e6;    ///< Expression nodes visited for one panel.

// In pixels
constexpr int kPanelSize = 480;
constexpr int kLargestCell = 32;
constexpr int kSmallestNumberedCell = 20;
constexpr int kMargin = 24;
constexpr int kHeading = 42;
constexpr int kLine = 18;
constexpr int kGap = 3;
constexpr int kArrow = 80;
constexpr int kCharacter = 8;

constexpr std::string_view kGrey = "#d9d9d9";

Dims coordinates_of(int64_t position, const Dims& extents) {
  Dims coordinates = extents;
  for (int axis = extents.size() - 1; axis >= 0; position /= extents[axis--])
    coordinates[axis] = position % extents[axis];
  return coordinates;
}

/// The first of the axes that run across a panel; those before it run down. It makes the panel most square.
int first_column_axis(const Dims& shape) {
  const auto skew = [&](int axis) {
    return std::abs(std::log2(count_elements(shape.range(0, axis))) -
                    std::log2(count_elements(shape.range(axis, shape.size()))));
  };
  int best = 0;
  for (int axis = 1; axis < shape.size(); ++axis)
    if (skew(axis) <= skew(best)) best = axis;
  return best;
}

/// The rows or the columns of a panel.
struct Side {
  std::vector<Dims> points;  ///< The coordinates on the axes of this side.
  int cell = kLargestCell;   ///< The size of one, in pixels.
  int64_t run = 1;           ///< The points between two gaps.
  bool is_sampled = false;

  Side() = default;
  /// A long axis is sampled evenly, with both its ends, where borders show.
  Side(const Dims& extents, int64_t most) {
    Dims counts = extents;
    while (count_elements(counts) > most) {
      int64_t& largest = *llvm::max_element(llvm::reverse(counts));
      largest = std::min(most, largest - 1);
    }
    is_sampled = counts != extents;
    cell = std::min<int>(kLargestCell, kPanelSize / count_elements(counts));
    for (const int64_t count : counts)
      if (count > 1) run = count;
    for (int64_t position = 0; position < count_elements(counts); ++position) {
      Dims& point = points.emplace_back(coordinates_of(position, counts));
      for (int axis = 0; axis < point.size(); ++axis)
        if (counts[axis] > 1)
          point[axis] = static_cast<int64_t>(Wide{point[axis]} * (extents[axis] - 1) / (counts[axis] - 1));
    }
  }

  [[nodiscard]] int64_t place(int64_t position) const { return position * cell + position / run * kGap; }
  [[nodiscard]] int64_t length() const { return points.empty() ? 0 : place(std::ssize(points) - 1) + cell; }
};

/// One tensor, as a grid whose cells are in row-major order.
struct Panel {
  int node;
  Side rows, columns;
  std::vector<llvm::SmallVector<Origin, 2>> origins;  ///< For each cell.
  std::string title, subtitle;

  [[nodiscard]] int64_t width() const {
    return std::max<int64_t>(columns.length(), kCharacter * std::max(title.size(), subtitle.size()));
  }
  [[nodiscard]] int64_t height() const { return kHeading + rows.length() + kMargin; }
};

std::string axes_text(int first, int last) {
  return last - first == 1 ? format("axis {0}", first) : format("axes {0}-{1}", first, last - 1);
}

Panel make_panel(const Subject& subject, int node, int64_t most,
                 llvm::function_ref<llvm::SmallVector<Origin, 2>(const Dims&)> origins_at) {
  const Dims& shape = subject.recorded[node].shape;
  Panel panel{node};
  panel.title = abridge(subject.listing[node].name + ": " + text::type_text(subject.recorded[node]), 80);
  panel.subtitle = "no elements";
  if (count_elements(shape) == 0) return panel;

  const int split = first_column_axis(shape);
  panel.rows = Side(shape.range(0, split), most);
  panel.columns = Side(shape.range(split, shape.size()), most);

  panel.subtitle = format("{0}{1}{2}", split == 0 ? "" : axes_text(0, split) + " down, ",
                          shape.empty() ? "one element" : axes_text(split, shape.size()) + " across",
                          panel.rows.is_sampled || panel.columns.is_sampled ? ", sampled" : "");
  for (const Dims& row : panel.rows.points) {
    for (const Dims& column : panel.columns.points) {
      Dims point = row;
      point.append(column);
      panel.origins.push_back(origins_at(point));
      if (panel.origins.back().size() > kMostStripes) panel.origins.back().truncate(kMostStripes);
    }
  }
  return panel;
}

/// From a hue in turns and a lightness in `[0, 1]`.
std::string colour_text(double hue, double lightness) {
  const auto channel = [&](double phase) {
    const double swing = 0.85 * std::min(lightness, 1 - lightness);
    return std::lround(255 * (lightness + swing * std::cos(2 * std::numbers::pi * (hue - phase))));
  };
  return format("#{0:x-2}{1:x-2}{2:x-2}", channel(0), channel(1.0 / 3), channel(2.0 / 3));
}

class Picture {
 public:
  explicit Picture(const Subject& subject) : subject_(subject) {
    for (const Output& output : llvm::ArrayRef(subject.recorded.outputs).take_front(kMostPanels))
      add_output(output.node);
    for (const int node : subject.listing.order())
      if (is_read_.contains(node)) sources_.insert(node);
    for (const int node : sources_.getArrayRef().take_front(kMostPanels)) add_input(node);
    if (subject.recorded.outputs.size() > kMostPanels || sources_.size() > kMostPanels)
      notes_.insert(format("Only the first {0} inputs and outputs are drawn.", kMostPanels));
  }

  std::string svg() && {
    const auto [left, left_height] = draw_column(inputs_, kMargin);
    const int64_t arrow = inputs_.empty() ? 0 : kArrow;
    auto [width, height] = draw_column(outputs_, left + arrow);
    if (arrow > 0)
      body_ += format(R"(<path d="M{0} {1}h40m-9 -7l9 7l-9 7" fill="none" stroke="#666" stroke-width="2"/>)"
                      "\n",
                      left + kArrow / 4, kMargin + kHeading + kLargestCell / 2);
    height = std::max(height, left_height);
    for (const std::string& note : notes_) {
      draw_text(kMargin, height, R"(fill="#666")", note);
      height += kLine;
      width = std::max<int64_t>(width, kMargin + kCharacter * note.size());
    }
    return format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                  R"(font-family="monospace" font-size="13">)"
                  "\n"
                  R"(<rect width="{0}" height="{1}" fill="white"/>)"
                  "\n{2}</svg>\n",
                  width + kMargin, height, body_);
  }

 private:
  void add_output(int node) {
    OriginFinder finder(subject_, node);
    const int most = std::clamp(static_cast<int>(std::sqrt(kMostWork / finder.cost())), 2, kMostCells);
    const Panel& panel = outputs_.emplace_back(make_panel(subject_, node, most, finder));
    for (const auto& origins : panel.origins) {
      for (const Origin& origin : origins) is_read_.insert(origin.node);
      if (origins.size() > 1) notes_.insert("A cell with stripes is computed from several elements.");
      if (origins.empty() && !finder.has_lost_track()) notes_.insert("A grey cell comes from no input.");
    }
    if (finder.has_guessed()) notes_.insert("Indices that are loaded from an input are made up here.");
    if (finder.has_lost_track())
      notes_.insert("What a scatter or another separate kernel makes is not followed, and is grey.");
  }

  void add_input(int node) {
    const Shape layout(subject_.recorded[node].shape);
    inputs_.push_back(make_panel(subject_, node, kMostCells, [&](const Dims& point) {
      return llvm::SmallVector<Origin, 2>{{node, layout.offset_of(point)}};
    }));
  }

  /// Hue goes across an input and lightness down. Each input has its own share of the hues.
  [[nodiscard]] std::string colour_of(const Origin& origin) const {
    const Dims& shape = subject_.recorded[origin.node].shape;
    const int64_t columns = count_elements(shape.range(first_column_axis(shape), shape.size()));
    const int64_t rows = count_elements(shape) / columns;
    const auto fraction = [](int64_t at, int64_t count) { return count == 1 ? 0.5 : 1.0 * at / (count - 1); };
    const double share = llvm::find(sources_, origin.node) - sources_.begin();
    const double spread = sources_.size() == 1 ? 0.75 : 0.55;
    return colour_text((share + spread * fraction(origin.position % columns, columns)) / sources_.size(),
                       0.88 - 0.44 * fraction(origin.position / columns, rows));
  }

  /// Returns the right and the bottom edge.
  std::pair<int64_t, int64_t> draw_column(llvm::ArrayRef<Panel> panels, int64_t left) {
    int64_t right = left, top = kMargin;
    for (const Panel& panel : panels) {
      draw_text(left, top + kLine / 2, R"(font-weight="bold")", panel.title);
      draw_text(left, top + kLine * 3 / 2, R"(fill="#666")", panel.subtitle);
      const int64_t columns = std::ssize(panel.columns.points);
      for (auto [position, origins] : llvm::enumerate(panel.origins))
        draw_cell(left + panel.columns.place(position % columns),
                  top + kHeading + panel.rows.place(position / columns), panel, origins);
      right = std::max(right, left + panel.width());
      top += panel.height();
    }
    return {right, top};
  }

  void draw_cell(int64_t x, int64_t y, const Panel& panel, llvm::ArrayRef<Origin> origins) {
    const bool is_large = std::min(panel.rows.cell, panel.columns.cell) >= kSmallestNumberedCell;
    const int border = is_large ? 1 : 0, width = panel.columns.cell - border,
              height = panel.rows.cell - border;
    const auto draw_stripe = [&](int from, int to, std::string_view colour, std::string_view tip) {
      body_ += format(R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" fill="{4}"><title>{5}</title></rect>)"
                      "\n",
                      x + from, y, to - from, height, colour, escape_markup(tip));
    };
    if (origins.empty()) draw_stripe(0, width, kGrey, "no input element");
    for (auto [k, origin] : llvm::enumerate(origins))
      draw_stripe(width * k / origins.size(), width * (k + 1) / origins.size(), colour_of(origin),
                  abridge(subject_.listing[origin.node].name, 40) +
                      to_string(coordinates_of(origin.position, subject_.recorded[origin.node].shape)));
    if (is_large && origins.size() == 1 &&
        count_elements(subject_.recorded[origins[0].node].shape) <= kMostNumbered)
      draw_text(x + width / 2, y + height / 2 + 4,
                R"(font-size="10" text-anchor="middle" pointer-events="none")",
                std::to_string(origins[0].position));
  }

  void draw_text(int64_t x, int64_t y, std::string_view style, std::string_view words) {
    body_ += format(R"(<text x="{0}" y="{1}" {2}>{3}</text>)"
                    "\n",
                    x, y, style, escape_markup(words));
  }

  const Subject& subject_;
  std::vector<Panel> inputs_, outputs_;
  llvm::DenseSet<int> is_read_;
  llvm::SetVector<int> sources_;
  std::set<std::string> notes_;
  std::string body_;
};

}  // namespace

std::string picture_stage(const Subject& subject) { return Picture(subject).svg(); }

}  // namespace tvjit::inspect
