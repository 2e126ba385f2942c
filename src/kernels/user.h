// What the source of a hop.kernel sees. It follows prelude.h, numeric.h and element.h, which are in
// the namespace hop_detail: users can rely only on the names at the end, outside it.
// gpu/user_kernel.c fills Divisor, Limit and Layout, field by field.
namespace hop_detail {

typedef typename Unsigned<sizeof(Index)>::Type UnsignedIndex;

// Divides by multiplying, as site.h does. The dividend must not be negative.
struct Divisor {
  Index value;
  UnsignedIndex multiplier, shift;

  DEV operator Index() const { return value; }
  template <class T> friend DEV Index operator/(T dividend, const Divisor &by) {
    static_assert((T)0.5 == 0, "a divisor divides integers; cast it to divide a float");
    UnsignedIndex bits = dividend;
    return (multiply_high(bits, by.multiplier) + bits) >> by.shift;
  }
  template <class T> friend DEV Index operator%(T dividend, const Divisor &by) {
    return dividend - (UnsignedIndex)(dividend / by) * by.value;
  }
};

template <class T, int N> struct Lanes {
  T at[N];
  DEV T &operator[](int lane) { return at[lane]; }
  DEV T operator[](int lane) const { return at[lane]; }
};

// Where each position in row-major order lies. The axes are merged, and the fastest comes first.
template <int AXES> struct Layout {
  Index stride[AXES];
  Divisor length[AXES - 1];

  // Unsigned, since a position outside the tensor may come here before it is tested.
  DEV Index offset(UnsignedIndex position) const {
    UnsignedIndex sum = 0;
    UNROLLED (axis, AXES - 1) {
      sum += (UnsignedIndex)(position % length[axis]) * stride[axis];
      position = position / length[axis];
    }
    return sum + position * stride[AXES - 1];
  }
  DEV bool side_by_side(Index first, int count) const {
    return (stride[0] == 1) & (first % length[0] <= length[0] - count);
  }
};

// Row-major, with no gaps.
template <> struct Layout<0> {
  DEV Index offset(Index position) const { return position; }
  DEV bool side_by_side(Index, int) const { return true; }
};

// Alignment and the ends of rows are tested here, as the kernel runs. That costs nothing beside the
// wait for memory, and one compiled kernel then serves every view. `Element` is as C has it.
template <class Dtype, class Element, int AXES> struct Input {
  typedef typename Dtype::Bits Bits;
  typedef decltype(Dtype::value(0)) Value;
  Bits *data;
  Index numel;
  Layout<AXES> layout;

  DEV const Element *address(Index position) const { return (Element *)place(position); }
  DEV Value operator[](Index position) const { return Dtype::value(bits_at(position)); }

  template <int N> DEV Lanes<Value, N> load(Index first) const {
    Lanes<Value, N> lanes;
    constexpr int G = group_size(N);
    UNROLLED (group, N / G) {
      auto values = decode<Dtype>(load_group<G>(first + group * G));
      UNROLLED (i, G) lanes[group * G + i] = values.at[i];
    }
    return lanes;
  }

protected:
  // The greatest power of two that divides `count` and fits in one access.
  static __device__ constexpr int group_size(int count) {
    return least(count & -count, 16 / sizeof(Bits));
  }

  DEV Bits *place(Index position) const { return data + layout.offset(position); }
  DEV bool has(Index position) const { return (UnsignedIndex)position < (UnsignedIndex)numel; }
  DEV Bits bits_at(Index position) const { return has(position) ? *place(position) : 0; }

  // Without branches, so that the address is worked out once.
  template <int G> DEV bool is_one_access(Index first, const Bits *at) const {
    if constexpr (G == 1) return false; // it is quicker as an element
    return (first >= 0) & (first <= numel - G) & layout.side_by_side(first, G) &
           ((u64)at % sizeof(Pack<Bits, G>) == 0);
  }

  template <int G> DEV Pack<Bits, G> load_group(Index first) const {
    Pack<Bits, G> pack = {};
    if (Bits *at = place(first); is_one_access<G>(first, at)) {
      pack = *(Pack<Bits, G> *)at;
    } else {
      Bits bits[G];
      UNROLLED (i, G) bits[i] = bits_at(first + i);
      UNROLLED (i, G) pack.put(i, Pack<Bits, 1>{{bits[i]}});
    }
    return pack;
  }
};

// One of the four types that dtypes convert from.
DEV float widened(float value) { return value; }
DEV double widened(double value) { return value; }
DEV u64 widened(unsigned long value) { return value; }
DEV u64 widened(u64 value) { return value; }
template <class T> DEV i64 widened(T value) { return value; }

// The length of an axis, which checks indices as access.h does.
struct Limit {
  struct Report {
    volatile i64 *fault; // the op, the index and the limit of hop_fault in core/backend.h
    i64 op;
  } report;
  Index value;

  DEV operator Index() const { return value; }
  template <class T> DEV Index check(T given) const {
    i64 index = Int64::bits(widened(+given));
    if (index >= 0 && index < value) return index;
    if (!report.fault[0])
      report.fault[1] = index, report.fault[2] = value, report.fault[0] = report.op;
    return -1;
  }
};

template <class Dtype, class Element, int AXES> struct Output : Input<Dtype, Element, AXES> {
  typedef Input<Dtype, Element, AXES> Readable;
  typedef typename Dtype::Bits Bits;
  typedef typename Readable::Value Value;

  // What `y[i]` is. A copy in a variable keeps the value that it had, and cannot be assigned to.
  struct Reference {
    const Output &tensor;
    Index position;
    Value value;

    DEV operator Value() const { return value; }
    template <class T> DEV void operator=(T other) && { tensor.put(position, other); }
    DEV void operator=(const Reference &other) && { tensor.put(position, other.value); }
    template <class T> DEV void operator+=(T other) && { tensor.put(position, value + other); }
    template <class T> DEV void operator-=(T other) && { tensor.put(position, value - other); }
    template <class T> DEV void operator*=(T other) && { tensor.put(position, value * other); }
    template <class T> DEV void operator/=(T other) && { tensor.put(position, value / other); }
  };

  DEV Element *address(Index position) const { return (Element *)this->place(position); }
  DEV Reference operator[](Index position) const {
    return {*this, position, Readable::operator[](position)};
  }

  template <class T, int N> DEV void store(Index first, const Lanes<T, N> &lanes) const {
    constexpr int G = Readable::group_size(N);
    UNROLLED (group, N / G) {
      Index start = first + group * G;
      if (Bits *at = this->place(start); this->template is_one_access<G>(start, at)) {
        Values<decltype(widened(lanes[0])), G> values;
        UNROLLED (i, G) values.at[i] = widened(lanes[group * G + i]);
        // The compiler does not know that store_if writes memory.
        asm volatile("" ::: "memory");
        store_if(true, (Pack<Bits, G> *)at, encode<Dtype>(values));
        asm volatile("" ::: "memory");
      } else {
        UNROLLED (i, G) put(start + i, lanes[group * G + i]);
      }
    }
  }

private:
  template <class T> DEV void put(Index position, T value) const {
    if (this->has(position)) *this->place(position) = Dtype::bits(widened(+value));
  }
};

} // namespace hop_detail

#undef BOUNDS
#undef QUICK
#undef STORE_IF

// With Index, WAVE, DEV and UNROLLED, these are all that docs/kernels.md promises.
using hop_detail::Lanes;

DEV Index thread_index() { return (Index)blockIdx.x * (Index)blockDim.x + (Index)threadIdx.x; }

template <class T> DEV T wave_exchange(T value, int partner_xor) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a wave exchanges 4 or 8 bytes");
  auto words = hop_detail::bit_cast<Lanes<unsigned, sizeof(T) / 4>>(value);
  UNROLLED (i, (int)sizeof(T) / 4) words[i] = hop_detail::wave_exchange(words[i], partner_xor);
  return hop_detail::bit_cast<T>(words);
}

template <class T> DEV T wave_sum(T value) {
  for (int partner = WAVE / 2; partner; partner /= 2) value += wave_exchange(value, partner);
  return value;
}
