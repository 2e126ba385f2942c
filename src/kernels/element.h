// Elements in registers: the dtypes, their raw bits, and the values that formulas compute with.

template <int BYTES> struct Unsigned { typedef u64 Type; };
template <> struct Unsigned<1> { typedef u8 Type; };
template <> struct Unsigned<2> { typedef u16 Type; };
template <> struct Unsigned<4> { typedef u32 Type; };

// ---- Dtypes. `value` widens to the compute type, and `bits` converts as the CPU does. ----

DEV float before_16_bits(float value) { return value; }
DEV float before_16_bits(double value) { return float_rounded_to_odd(value); }
DEV float before_16_bits(i64 value) { return float_rounded_to_odd(double_rounded_to_odd(value)); }
DEV float before_16_bits(u64 value) {
  return (i64)value < 0 ? 2 * before_16_bits((i64)(value >> 1 | (value & 1)))
                        : before_16_bits((i64)value);
}
DEV i64 whole(i64 value) { return value; }
DEV i64 whole(u64 value) { return (i64)value < 0 ? 0x7fffffffffffffff : (i64)value; }
DEV i64 whole(float value) { return integer_part(value); }
DEV i64 whole(double value) { return integer_part(value); }

struct Float16 {
  typedef u16 Bits;
  static DEV float value(u16 bits) { return float16_value(bits); }
  template <class T> static DEV u16 bits(T value) { return float16_bits(before_16_bits(value)); }
};
struct Bfloat16 {
  typedef u16 Bits;
  static DEV float value(u16 bits) { return bit_cast<float>((u32)bits << 16); }
  template <class T> static DEV u16 bits(T value) {
    return rounded_to_bfloat16(before_16_bits(value));
  }
};
template <int PLACES, int LEAST, u32 LARGEST> struct Float8 {
  typedef u8 Bits;
  static DEV float value(u8 bits) { return float8_value(bits, PLACES, LEAST, LARGEST); }
  template <class T> static DEV u8 bits(T value) {
    return float8_bits(before_16_bits(value), PLACES, LEAST, LARGEST);
  }
};
typedef Float8<FLOAT8_E4M3FN> Float8E4m3fn;
typedef Float8<FLOAT8_E5M2> Float8E5m2;
typedef Float8<FLOAT8_E4M3FNUZ> Float8E4m3fnuz;
typedef Float8<FLOAT8_E5M2FNUZ> Float8E5m2fnuz;
struct Float32 {
  typedef u32 Bits;
  static DEV float value(u32 bits) { return bit_cast<float>(bits); }
  template <class T> static DEV u32 bits(T value) { return bit_cast<u32>((float)value); }
};
struct Float64 {
  typedef u64 Bits;
  static DEV double value(u64 bits) { return bit_cast<double>(bits); }
  template <class T> static DEV u64 bits(T value) { return bit_cast<u64>((double)value); }
};
template <class Integer> struct Narrow {
  typedef typename Unsigned<sizeof(Integer)>::Type Bits;
  static DEV i64 value(Bits bits) { return (Integer)bits; }
  template <class T> static DEV Bits bits(T value) {
    constexpr bool IS_SIGNED = (Integer)-1 < 1;
    constexpr i64 GREATEST = (Bits)-1 >> IS_SIGNED;
    return (Bits)clamped(whole(value), IS_SIGNED ? -GREATEST - 1 : 0, GREATEST);
  }
};
struct Int64 {
  typedef u64 Bits;
  static DEV i64 value(u64 bits) { return (i64)bits; }
  template <class T> static DEV u64 bits(T value) { return (u64)whole(value); }
  static DEV u64 bits(u64 value) { return value; } // so that a user's kernel can store a hash
};
// Only users' kernels use this. A formula holds a uint64 as an Int64.
struct Uint64 {
  typedef u64 Bits;
  static DEV u64 value(u64 bits) { return bits; }
  static DEV u64 bits(u64 value) { return value; }
  static DEV u64 bits(i64 value) { return value < 0 ? 0 : value; }
  static DEV u64 bits(double value) { return unsigned_part(value); }
};
struct Bool {
  typedef u8 Bits;
  static DEV i64 value(u8 bits) { return bits; }
  template <class T> static DEV u8 bits(T value) { return value != 0; }
};

// ---- Several elements ----

template <class T, int N> struct Values {
  static constexpr int COUNT = N;
  T at[N];
};

// Raw elements, as they lie in memory. Small ones share a word, so that a copy never unpacks them.
template <class Bits, int N> struct alignas(least(sizeof(Bits) * N, 16)) Pack {
  typedef typename Unsigned<least(sizeof(Bits) * N, most(sizeof(Bits), 4))>::Type Word;
  static constexpr int PER_WORD = sizeof(Word) / sizeof(Bits);
  Word word[N / PER_WORD];

  static DEV Pack filled(u64 bits) {
    Pack pack;
    UNROLLED (i, N / PER_WORD) pack.word[i] = (Bits)bits * ((Word)-1 / (Bits)-1);
    return pack;
  }

  // These two get and set the G elements that start at `first`, which must be a multiple of G.
  template <int G> DEV Pack<Bits, G> part(int first) const {
    Pack<Bits, G> part;
    int shift = first % PER_WORD * sizeof(Bits) * 8;
    UNROLLED (i, most(G / PER_WORD, 1)) part.word[i] = word[first / PER_WORD + i] >> shift;
    return part;
  }
  template <int G> DEV void put(int first, Pack<Bits, G> part) {
    int shift = first % PER_WORD * sizeof(Bits) * 8;
    Word place = (Word)(typename Pack<Bits, G>::Word) - 1 << shift;
    UNROLLED (i, most(G / PER_WORD, 1)) {
      Word &target = word[first / PER_WORD + i];
      target = (target & ~place) | (Word)part.word[i] << shift;
    }
  }
};

// Copies groups of G lanes from `over` to `pack`. A group is copied if its first lane's bit is set.
template <int G, class Bits, int N>
DEV void overlay(Pack<Bits, N> &pack, const Pack<Bits, N> &over, u32 lanes) {
  UNROLLED (i, N / G) {
    if (lanes >> i * G & 1) pack.put(i * G, over.template part<G>(i * G));
  }
}

template <class Dtype, int N> DEV auto decode(const Pack<typename Dtype::Bits, N> &pack) {
  Values<decltype(Dtype::value(0)), N> values;
  UNROLLED (i, N) values.at[i] = Dtype::value(pack.template part<1>(i).word[0]);
  return values;
}

template <class Dtype, class T, int N> DEV auto encode(const Values<T, N> &values) {
  typedef typename Dtype::Bits Bits;
  Pack<Bits, N> pack = {};
  UNROLLED (i, N) pack.put(i, Pack<Bits, 1>{{Dtype::bits(values.at[i])}});
  return pack;
}
