// Turns the patterns of a loop's results into the form from which the loop is generated.
#pragma once

#include <weft/compile/sharing.hpp>

namespace weft::detail {

/// `Form`, computed once for all its uses. Reading an input again costs as little.
template <class Form>
using once = std::conditional_t<Form::size.operations == 0, Form, shared<Form>>;

/// The forms of the arguments of the traced calls around a pattern, as bases.
template <class... Entries>
struct names : Entries... {};

template <class Name, class Form>
struct name_for {};

template <class Name, class Form>
Form look_up(const name_for<Name, Form>*);

template <class Name>
auto look_up(const void*) {
  static_assert(sizeof(Name) == 0,
                "weft::traced: only elementwise ops can take the function's arguments; use an "
                "ordinary function for the rest.");
  return input<float, varying::never, 0>{};
}

template <class Pattern, int Slot, class Sharing, class Names>
struct numbering;

template <class Pattern, int Slot, class Sharing, class Names,
          class Form = typename numbering<Pattern, Slot, Sharing, Names>::type>
using numbered = std::conditional_t<Sharing::template shares<Pattern>, once<Form>, Form>;

template <class T, varying How, int Slot, class Sharing, class Names>
struct numbering<input<T, How>, Slot, Sharing, Names> {
  using type = input<T, How, Sharing::number(Slot)>;
};

template <class T, class Pattern, int Slot, class Sharing, class Names>
struct numbering<converted<T, Pattern>, Slot, Sharing, Names> {
  using type = converted<T, numbered<Pattern, Slot, Sharing, Names>>;
};

template <summary Kind, class Pattern, int Slot, class Sharing, class Names>
struct numbering<pooled<Kind, Pattern>, Slot, Sharing, Names> {
  using type = pooled<Kind, numbered<Pattern, Slot, Sharing, Names>>;
};

template <class Op, class R, class T, class... Operands, int Slot, class Sharing, class Names>
struct numbering<applied<Op, R, T, unnumbered, Operands...>, Slot, Sharing, Names> {
  static constexpr int state =
      std::is_empty_v<Op> ? unnumbered : Sharing::number(Slot + scope<Operands...>::size.inputs);

  template <class... Parts>
  static auto of(hana::basic_tuple<Parts...>)
      -> applied<Op, R, T, state, numbered<Operands, Parts::slot, Sharing, Names>...>;

  using type = decltype(of(lay_out<Slot>(scope<Operands...>{})));
};

template <class Name, class T, int Slot, class Sharing, class Names>
struct numbering<named<Name, T>, Slot, Sharing, Names> {
  using type = cast_to<T, decltype(look_up<Name>(static_cast<const Names*>(nullptr)))>;
};

template <class Body, class... Name, class... Arguments, int Slot, class Sharing, class Names>
struct numbering<call<Body, argument<Name, Arguments>...>, Slot, Sharing, Names> {
  template <class... Parts>
  static auto bind(hana::basic_tuple<Parts...>)
      -> names<Names, name_for<Name, once<numbered<Arguments, Parts::slot, Sharing, Names>>>...>;

  using type = numbered<Body, Slot, Sharing,
                        decltype(bind(lay_out<Slot + Body::size.inputs>(scope<Arguments...>{})))>;
};

/// Adds the values that a form shares to those found, each once and after those that it needs.
struct gather_shared {
  template <class Form>
  constexpr auto operator()(auto found, Form) const {
    if constexpr (Form::size.shared == 0) {
      return found;
    } else {
      return in_each(found, typename Form::children{});
    }
  }

  template <class... Found, class Form>
  constexpr auto operator()(hana::basic_tuple<Found...> found, shared<Form>) const {
    if constexpr ((std::same_as<Found, Form> || ...)) {
      return found;
    } else {
      return hana::append((*this)(found, Form{}), Form{});
    }
  }

  template <class... Forms>
  constexpr auto in_each(auto found, scope<Forms...>) const {
    return hana::fold_left(hana::basic_tuple<Forms...>{}, found, *this);
  }
};

template <int Inputs, class... Results>
constexpr auto assemble() {
  if constexpr (scope<Results...>::size.shared == 0) {
    return loop_form<Inputs, scope<>, Results...>{};
  } else {
    return hana::unpack(gather_shared{}.in_each(hana::basic_tuple<>{}, scope<Results...>{}),
                        []<class... Shared>(Shared...) {
                          return loop_form<Inputs, scope<Shared...>, Results...>{};
                        });
  }
}

template <class Sharing, class... Parts>
auto number_all(hana::basic_tuple<Parts...>)
    -> decltype(assemble<Sharing::number(scope<typename Parts::pattern...>::size.inputs),
                         numbered<typename Parts::pattern, Parts::slot, Sharing, names<>>...>());

/// The form of the loop that computes these patterns.
template <class Sharing, class... Results>
using loop_of = decltype(number_all<Sharing>(lay_out<0>(scope<Results...>{})));

}  // namespace weft::detail
