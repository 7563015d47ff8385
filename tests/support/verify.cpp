#include "support/verify.hpp"

#include "schedule/steps.hpp"

#include <range/v3/view/enumerate.hpp>

#include <sstream>

namespace weft::test {
namespace {

using namespace detail;

struct broken : std::logic_error {
  using logic_error::logic_error;
};

void require(bool holds, const char* promise) {
  if (!holds) throw broken(promise);
}

/// Calls `visit(producer, reader, value)` for each edge between two stages.
void for_each_edge(const schedule& plan, const auto& visit) {
  for (const stage* reader : plan.of->stages) {
    for (const port& input : reader->inputs) {
      if (const stage* producer = (*plan.of)[input.value].producer)
        visit(*producer, *reader, input.value);
    }
  }
}

void check_port(const graph& whole, const stage& owner, const port& through) {
  const dims& shape = whole[through.value].memory.shape;
  require(through.map.rank() == owner.domain.rank(), "a port maps each axis of its domain");
  if (volume(owner.domain) == 0 || volume(shape) == 0 || through.opaque_axes != 0) return;
  dims lowest = through.offset;
  dims highest = through.offset;
  for (int axis = 0; axis < owner.domain.rank(); ++axis) {
    const auto [to, step, divisor] = through.map[axis];
    if (to >= 0) (step < 0 ? lowest : highest)[to] += (owner.domain[axis] - 1) / divisor * step;
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(lowest[axis] >= 0 && highest[axis] < shape[axis], "a port stays within its value");
  }
}

void check_graph(const schedule& plan) {
  const graph& whole = *plan.of;
  for (const auto [position, each] : ranges::views::enumerate(whole.stages)) {
    require(std::cmp_equal(each->id, position), "a stage knows its position");
    for_each_port(*each,
                  [&, owner = each](const port& through) { check_port(whole, *owner, through); });
    for (const port& output : each->outputs)
      require(whole[output.value].producer == each, "a value has one producer");
    for (const port& input : each->inputs) {
      const value& read = whole[input.value];
      require(std::ranges::count(read.readers, each) == 1, "a value lists each reader once");
      require(read.from == origin::input || read.producer != nullptr,
              "what is read is given or computed");
    }
  }
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id) {
    require(producer.id < reader.id, "producers come first");
    require(plan[producer].early || !plan[reader].early, "what an early stage needs is early");
  });
}

void check_demands(const schedule& plan) {
  for (const stage* each : plan.of->stages) {
    require(!plan.of->is_sink(*each) || plan[*each].demands.empty(),
            "a destination is written whole");
    for (const limit& end : plan[*each].demands) {
      require((*plan.of)[end.lengths].producer->kind == role::check,
              "lengths are checked before they are used");
    }
  }
}

void check_passes(const schedule& plan) {
  std::size_t placed = 0;
  for (const auto [number, each] : ranges::views::enumerate(plan.passes)) {
    placed += each.stages.size();
    require(std::ranges::is_sorted(each.stages, {}, &stage::id),
            "a pass keeps the order of its stages");
    for (const stage* member : each.stages) {
      require(std::cmp_equal(plan[*member].pass, number), "a stage knows its pass");
      require(std::ssize(plan[*member].cuts) == each.loops.rank(),
              "every loop of a pass cuts every stage");
      require(plan[*member].early == plan.is_early(each), "a pass is early or it is not");
    }
  }
  require(placed == plan.of->stages.size(), "each stage is in one pass");
  require(std::ranges::is_partitioned(plan.passes,
                                      [&](const pass& each) { return plan.is_early(each); }),
          "checks run before anything is written");
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id) {
    require(plan[producer].pass <= plan[reader].pass, "no pass reads from a later one");
    if (plan[producer].pass != plan[reader].pass || !plan.pass_of(reader).has_summed_loop()) return;
    const bool sums = plan[producer].cuts.back().axis == producer.wishes.summed_axis;
    require(plan[producer].runs() == turn::first ||
                plan[reader].runs() == (sums ? turn::last : plan[producer].runs()),
            "around a summed loop, only what is complete is read");
  });
}

void check_places(const schedule& plan) {
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id id) {
    const value_id home = plan.home_of(id);
    require(plan[home].where != place::tile || plan[producer].pass == plan[reader].pass,
            "a tile is read in its own pass");
    require((*plan.of)[home].from != origin::input, "an input is never written");
    require((*plan.of)[home].bytes() == (*plan.of)[id].bytes(),
            "a value borrows memory of its own size");
  });
}

void check_tiles(const schedule& plan) {
  for (const pass& each : plan.passes) {
    for (int k = 0; k < each.loops.rank(); ++k) {
      require(each.loops[k].tile >= 1, "a tile is not empty");
      for (const stage* member : each.stages) {
        const cut& at = plan[*member].cuts.begin()[k];
        const bool is_whole = each.loops[k].tile >= each.loops[k].count || at.runs != turn::every;
        require(is_whole || each.loops[k].tile * at.unit % member->wishes.granule_on(at.axis) == 0,
                "a tile holds whole granules");
        for (const port& output : member->outputs) {
          require(!at.serves_halo || plan[plan.home_of(output.value)].where == place::tile,
                  "what is computed for a halo stays in tiles");
        }
      }
    }
  }
}

void check_buffers(const schedule& plan) {
  struct use {
    value_id home;
    int first_pass, last_pass;
    index_t begin, end;
  };
  std::vector<use> uses;
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id id) {
    const value_id home = plan.home_of(id);
    const index_t bytes = (*plan.of)[home].bytes();
    if (plan[home].where != place::buffer || bytes == 0) return;
    const use next{home, plan[producer].pass, plan[reader].pass, plan[home].offset,
                   plan[home].offset + bytes};
    require(next.end <= plan.shared_bytes, "a buffer lies within scratch");
    for (const use& other : uses) {
      require(other.home == home || other.last_pass < next.first_pass ||
                  next.last_pass < other.first_pass || other.end <= next.begin ||
                  next.end <= other.begin,
              "buffers that are in use together do not overlap");
    }
    uses.push_back(next);
  });
}

void check_waves(const schedule& plan) {
  std::size_t next = 0;
  for (const wave& each : plan.waves) {
    require(each.first_pass == std::exchange(next, next + each.pass_count),
            "waves take the passes in order");
  }
  require(next == plan.passes.size(), "each pass is in one wave");
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id id) {
    const bool is_apart = plan.pass_of(producer).wave < plan.pass_of(reader).wave;
    require(is_apart || plan[producer].pass == plan[reader].pass || (*plan.of)[id].bytes() == 0,
            "no pass reads from another of its wave");
  });
}

/// No stage writes a tile over another that is still to be read.
void check_tile_memory(const schedule& plan) {
  const auto span_of = [&](const stage& writer, value_id id) {
    const port& output = writer.output_for(id);
    const index_t begin = plan[plan.home_of(id)].offset;
    const dims shape = tile_shape((*plan.of)[id].memory.shape, output, plan[writer].cuts,
                                  plan.pass_of(writer).loops);
    return std::pair(begin, begin + volume(shape) * output.element_bytes);
  };
  for_each_edge(plan, [&](const stage& producer, const stage& reader, value_id id) {
    if (plan[plan.home_of(id)].where != place::tile) return;
    const pass& within = plan.pass_of(producer);
    const auto [begin, end] = span_of(producer, id);
    for (const stage* other : within.stages) {
      if (!within.has_summed_loop() && (other->id < producer.id || other->id > reader.id)) continue;
      for (const port& output : other->outputs) {
        const value_id home = plan.home_of(output.value);
        if (home == plan.home_of(id) || plan[home].where != place::tile) continue;
        const auto [from, to] = span_of(*other, output.value);
        require(std::min(end, to) <= std::max(begin, from),
                "tiles that are in use together do not overlap");
      }
    }
  });
}

void check_thread_scratch(const schedule& plan) {
  check_tile_memory(plan);
  for (const stage* each : plan.of->stages) {
    const pass& within = plan.pass_of(*each);
    const wave& running = plan.waves[static_cast<std::size_t>(within.wave)];
    require(within.workspace_offset + each->needs.workspace <= running.thread_bytes,
            "a workspace fits its thread's part");
    require(plan.shared_bytes + running.threads * running.thread_bytes <= plan.scratch_bytes,
            "every thread has its part");
  }
}

void check_streams(const schedule& plan) {
  for (const pass& each : plan.passes) {
    require(each.streams.empty() || each.fetcher->cost.can_fetch,
            "streams have a stage to fetch them");
  }
}

constexpr std::pair<std::string_view, void (*)(const schedule&)> promises[] = {
    {"find_early_stages", check_graph},      {"propagate_demands", check_demands},
    {"form_passes", check_passes},           {"delay_unsafe_writes", check_passes},
    {"place_values", check_places},          {"choose_tiles", check_tiles},
    {"lay_out_buffers", check_buffers},      {"form_waves", check_waves},
    {"lay_out_tiles", check_thread_scratch}, {"find_streams", check_streams}};

}  // namespace

void verify(std::string_view step, const schedule& plan) {
  try {
    for (const auto& [name, check] : promises) {
      check(plan);
      if (name == step) return;
    }
    throw broken("every step has a check");
  } catch (const broken& promise) {
    std::ostringstream report;
    report << "after " << step << " it is not so that " << promise.what() << '\n'
           << *plan.of << plan;
    throw std::logic_error(report.str());
  }
}

}  // namespace weft::test
