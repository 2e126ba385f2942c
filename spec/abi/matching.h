// Whether hop may call a vendor's function through its own pointer type.
#include <cstddef>
#include <string_view>
#include <type_traits>

template <class Ours, class Theirs> constexpr bool matches();

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool functions_match(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) != sizeof...(Theirs))
    return false;
  else
    return matches<OurResult, TheirResult>() && (matches<Ours, Theirs>() && ...);
}

template <class Ours, class Theirs> constexpr bool matches() {
  using namespace std;
  if constexpr (is_same_v<remove_cv_t<Ours>, remove_cv_t<Theirs>>)
    return true;
  else if constexpr (is_same_v<Ours, int>) // statuses and attributes
    return is_enum_v<Theirs> && sizeof(Theirs) == sizeof(int);
  else if constexpr (is_same_v<Ours, uint64_t>) // comgr wraps a handle in a struct
    return is_class_v<Theirs> && has_unique_object_representations_v<Theirs> && sizeof(Theirs) == 8;
  else if constexpr (is_pointer_v<Ours> && is_void_v<remove_pointer_t<Ours>>) // or a CUdeviceptr
    return is_pointer_v<Theirs> || is_same_v<Theirs, unsigned long long>;
  else if constexpr (is_pointer_v<Ours> && is_pointer_v<Theirs>)
    return matches<remove_cv_t<remove_pointer_t<Ours>>, remove_cv_t<remove_pointer_t<Theirs>>>();
  else
    return false;
}

#define CHECK_TYPE(table, field, symbol)                                                           \
  static_assert(functions_match(decltype(table::field){}, decltype(&symbol){}),                    \
                #table "." #field " does not match " #symbol);

// Headers rename functions with macros, as cuMemAlloc to cuMemAlloc_v2. dlsym sees no macro, and
// would give an older function of another type.
#define EXPANDED(symbol) std::string_view(#symbol)
#define CHECK_NAME(written, symbol)                                                                \
  static_assert(EXPANDED(symbol) == written, written " is renamed");

#define CHECK_FIELD(ours, our_field, theirs, their_field)                                          \
  static_assert(sizeof(ours) == sizeof(theirs) &&                                                  \
                    offsetof(ours, our_field) == offsetof(theirs, their_field) &&                  \
                    sizeof(ours{}.our_field) == sizeof(theirs{}.their_field),                      \
                #ours "." #our_field " is not " #their_field);

#define CHECK_VALUE(ours, theirs)                                                                  \
  static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs);
