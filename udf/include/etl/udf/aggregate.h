// Makes an aggregate of the ABI out of a struct. Include <etl/udf.h> for it.

#pragma once

#include "function.h"

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace etl::udf::internal {

template <class State, class = void>
struct HasRetract : std::false_type {};
template <class State>
struct HasRetract<State, std::void_t<decltype(&State::Retract)>> : std::true_type {};

template <class State, class = void>
struct HasSave : std::false_type {};
template <class State>
struct HasSave<State, std::void_t<decltype(&State::Save)>> : std::true_type {};

template <class State>
State LoadState(EtlUdfText bytes) {
  State state{};
  if (bytes.size == 0) return state;
  if constexpr (HasSave<State>::value) {
    state.Load(std::string_view(bytes.data, bytes.size - 1));
  } else {
    static_assert(std::is_trivially_copyable_v<State>, "an aggregate that owns memory needs Save and Load");
    if (bytes.size != sizeof(State)) throw std::length_error("its saved state has another size than its struct");
    std::memcpy(static_cast<void*>(&state), bytes.data, sizeof(State));
  }
  return state;
}

template <class State>
void SaveState(const State& state, EtlUdfGroup& group) {
  if constexpr (HasSave<State>::value) {
    const std::string bytes = state.Save() + '.';  // No bytes at all would mean that it has seen no row.
    group.set_state(&group, bytes.data(), bytes.size());
  } else {
    group.set_state(&group, reinterpret_cast<const char*>(&state), sizeof(State));
  }
}

template <class State, class... Arguments>
class StructAggregate final : public Function {
 public:
  StructAggregate(std::string name, int32_t state_version) : Function(std::move(name)) {
    aggregate_.struct_size = sizeof(EtlUdfAggregate);
    aggregate_.name = abi().name;
    aggregate_.data = this;
    aggregate_.state_version = state_version;
    aggregate_.bind = Bind;
    aggregate_.accumulate = Update<&State::Add>;
    if constexpr (HasRetract<State>::value) aggregate_.retract = Update<&State::Retract>;
    aggregate_.merge = Merge;
    aggregate_.finish = Finish;
  }

  const EtlUdfAggregate* aggregate() const { return &aggregate_; }

 private:
  using Result = std::decay_t<decltype(std::declval<State&>().Result())>;

  static void* Bind(const EtlUdfAggregate* aggregate, EtlUdfBinding* binding) {
    try {
      static_cast<const StructAggregate*>(aggregate->data)->template Accept<Result, Arguments...>(*binding);
    } catch (...) {
      binding->refuse(binding, CurrentMessage());
    }
    return nullptr;
  }

  template <class Change>
  static void ChangeState(EtlUdfGroup& group, Change change) {
    try {
      auto state = LoadState<State>(group.state);
      change(state);
      SaveState(state, group);
    } catch (...) {
      group.fail(&group, CurrentMessage());
    }
  }

  template <auto kMember>
  static void Update(void* /*bound*/, EtlUdfGroup* group, const EtlUdfColumn* columns, const uint32_t* rows,
                     size_t count) {
    ChangeState(*group, [&](State& state) {
      for (size_t i = 0; i < count; ++i) {
        UpdateByRow<kMember>(state, columns, rows[i], std::index_sequence_for<Arguments...>());
      }
    });
  }

  template <auto kMember, size_t... kIndex>
  static void UpdateByRow(State& state, [[maybe_unused]] const EtlUdfColumn* columns, [[maybe_unused]] size_t row,
                          std::index_sequence<kIndex...> /*indexes*/) {
    if (((!TakesNull<Arguments>::value && etl_udf_is_null(&columns[kIndex], row)) || ...)) return;
    (state.*kMember)(Traits<Arguments>::Read(columns[kIndex], row)...);
  }

  static void Merge(void* /*bound*/, EtlUdfGroup* group, EtlUdfText other) {
    ChangeState(*group, [&](State& state) { state.Merge(LoadState<State>(other)); });
  }

  static void Finish(void* /*bound*/, EtlUdfText state, EtlUdfCall* call) {
    try {
      Writer writer(*call);
      Write<Result>(writer, *call->result, 0, LoadState<State>(state).Result());
    } catch (...) {
      call->fail_row(call, 0, CurrentMessage());
    }
  }

  EtlUdfAggregate aggregate_{};
};

template <class State, class Owner, class... Arguments>
StructAggregate<State, std::decay_t<Arguments>...> StructAggregateFor(void (Owner::*)(Arguments...));

}  // namespace etl::udf::internal
