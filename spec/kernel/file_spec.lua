-- hop.kernel with a file and an entry.
local Folder = require "spec.support.folder"
local hop = require "hop"
local includes = require "hop.kernel.includes"
local raises = require("spec.support.expect").raises
local values = require "hop.values"

local VIEW = { "uint64_t stride[] = strides", "uint64_t size[] = shape" }

local KERNELS = [=[
struct view { uint64_t stride[2], size[2]; };
struct span { const float *data; int rank; long stride[3]; };
struct mixed { char tag; double scale; short steps[3]; };

template <class T, int N> __global__ void scale(const T *x, T *y, unsigned count, T by) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x ? x[i] * by * N : by;
}
__global__ void gather(const float *x, float *y, view v) {
  auto row = threadIdx.y, column = threadIdx.x;
  y[row * v.size[1] + column] = x[row * v.stride[0] + column * v.stride[1]];
}
__global__ void unpack(bool flag, mixed m, span x, signed char low, double *y) {
  double all[] = {(double)flag, (double)m.tag, m.scale, (double)m.steps[2],
                  (double)x.rank, x.data[x.stride[0]], (double)low};
  for (int i = 0; i < 7; i++) y[i] = all[i];
}
__global__ void reverse_places(int *y) {
  extern __shared__ int places[];
  int count = blockDim.x * blockDim.y * blockDim.z;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int first = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * count;
  places[thread] = first + thread;
  __syncthreads();
  y[first + thread] = places[count - 1 - thread];
}
]=]

local folder

local function one_thread()
  return 1, 1
end

local function kernel(changes)
  return hop.kernel(values.merged({
    file = folder:path "kernels.hip",
    entry = "scale<$y, TIMES>",
    defines = { TIMES = 2 },
    args = { "in x", "out y", "unsigned count", "float by" },
    launch = function(_, y)
      return math.ceil(y:numel() / 64), 64
    end,
  }, changes))
end

describe("a file's kernel", function()
  setup(function()
    folder = Folder.new()
    folder:write("kernels.hip", KERNELS)
    folder:run "mkdir first second"
  end)
  teardown(function()
    folder:remove()
  end)

  it("refuses a declaration that makes no sense", function()
    for message, changes in pairs({
      ["cannot read the file"] = { file = folder:path "absent.hip" },
      ["entry must be a string or a function, got 1"] = { entry = 1 },
      ["include must list folders, got 1"] = { include = { 1 } },
      ['unknown type in "real by"'] = { args = { "out y", "real by" } },
      ['a pointer is "in", "out" or "inout"'] = { args = { "out y", "const float *x" } },
      ['must have an "out" or "inout" tensor'] = { args = { "in x" } },
      ["only a library's function takes a stream"] = { args = { "out y", "stream" } },
      ["v is of z, which is no tensor"] = {
        structs = { view = VIEW },
        args = { "out y", "view v of z" },
      },
      ["y has 0 pointers"] = { structs = { view = VIEW }, args = { "out view y" } },
      ['got "int n = shape"'] = { structs = { view = { "int n = shape" } } },
    }) do
      raises(message, kernel, changes)
    end
  end)

  it("refuses values that their C types cannot hold", function()
    local x = hop.ones({ 2 })
    raises("takes 4 arguments (x, y, count, by), got 3", kernel(), x, { 2 }, 2)
    raises("count must be a whole number that fits in uint32, got -1", kernel(), x, { 2 }, -1, 1)
    raises("fits in uint32, got 4294967296", kernel(), x, { 2 }, 4294967296, 1)
    raises("fits in uint32, got 0.5", kernel(), x, { 2 }, 0.5, 1)
    raises("by must be a number, got a tensor", kernel(), x, { 2 }, 2, x)
    raises("x must be a tensor, got nil", kernel(), nil, x, 2, 1)
    local k = kernel({ structs = { view = VIEW }, args = { "out y", "view<2> v" } })
    raises("v has room for 2 axes, got the shape [1, 1, 2]", k, x, x:reshape({ 1, 1, 2 }))
    raises("v.size must have 2 values, got 1", k, x, { stride = { 1, 1 }, size = { 1 } })
    raises('v has no field "n"', k, x, { stride = { 1, 1 }, size = { 1, 1 }, n = 1 })
    raises("v.stride must be a whole number that fits in uint64, got -1", k, x, x:flip(0))
  end)

  it("refuses a view that a pointer cannot describe, whatever else the call passes", function()
    local view, plain = hop.zeros({ 4 })["::2"], hop.ones({ 2 })
    raises(
      'y must be contiguous, got the strides [2]; declare it "out',
      kernel(),
      plain,
      view,
      2,
      1
    )
    for _, case in ipairs({
      { "long incx", 2 },
      { "in int64 steps", hop.tensor({ 2 }, { dtype = "int64" }) },
      { "view v", view },
    }) do
      local k = kernel({ structs = { view = VIEW }, args = { "in x", "out y", case[1] } })
      raises('pass x:contiguous(), or declare it "in strided"', k, view, { 2 }, case[2])
    end
    local k = kernel({ structs = { view = VIEW }, args = { "out y", "view v of y" } })
    raises("y is written and must have no negative stride", k, plain:flip(0))
  end)

  it("takes 24 tensors, and no more", function()
    local args = {}
    for i = 1, 24 do
      args[i] = "out y" .. i
    end
    kernel({ args = args })
    args[25] = "in x"
    raises("args has 25 tensors; the limit is 24", kernel, { args = args })
  end)

  it("refuses a grid that either vendor would", function()
    for message, launch in pairs({
      ["the threads in a block must be"] = { 1, { 32, 32, 2 } },
      ["the threads along z must be a whole number from 1 to 64"] = { 1, { 1, 1, 65 } },
      ["the blocks along y must be a whole number from 0 to 65535"] = { { 1, 65536 } },
      ["a list of up to three"] = { { 1, 1, 1, 1 } },
      ["the shared bytes must be"] = { 1, 1, -1 },
    }) do
      local function give()
        return values.unpack(launch)
      end
      raises(message, kernel({ launch = give }), false, hop.ones({ 1 }), 1, 1)
    end
  end)

  it("finds each include where a compiler would, and pastes a guarded one once", function()
    folder:write("first/a.h", "#ifndef A\n#define A\n#include <b.h>\nint first_a;\n#endif // A\n")
    folder:write("second/a.h", "int second_a;")
    folder:write("second/b.h", '#pragma once\r\n#include "../first/a.h"\r\nint second_b;')
    folder:write("c.h", "int unguarded_c;")
    local path = folder:write(
      "main.hip",
      [[
#include "a.h"
#include <b.h>
/* #include "absent.h"
#include "absent.h" */ const char *text = "/*";
#include "c.h" // twice
# include "c.h"
]]
    )
    local text = includes.paste(path, { folder:path "first", folder:path "second" })
    local names = {}
    for name in text:gmatch "int (%S+);" do
      names[#names + 1] = name
    end
    assert.same({ "second_b", "first_a", "unguarded_c", "unguarded_c" }, names)
    assert.not_matches("absent", text)
  end)

  it("leaves out the host's code, and keeps each line's number", function()
    local text = includes.paste(
      folder:write(
        "with_host.hip",
        [[
#define CHECK(call) \
  { hipError_t kept_1 = call; }
extern "C" {
hipError_t gone_1(float *y, hipStream_t stream);
__global__ void kept_2(float *y) { *y = '}'; }
}
namespace ops {
template <class T> void gone_2(T *y) {
#if KEPT_3
  if (y) { puts("}"); }
#endif
  k<<<1, 1>>>(y);
} constexpr int kept_4 = sizeof "hipMalloc";
}
int main() { return gone_3; }
int kept_5;]]
      ),
      {}
    )
    assert.not_matches("gone", text)
    assert.matches(
      "kept_1.*kept_2.*KEPT_3.*#endif\n#line 12 [^\n]*\n\n[^\n]*kept_4.*\n}\n\nint kept_5",
      text
    )
  end)

  if hop.device() == "cpu" then
    return
  end

  it("runs a template's instance, on a tensor or on a null pointer", function()
    local k, x = kernel(), hop.tensor({ { 1, 2 }, { 3, 4 } })
    assert.same({ 3, 6, 9, 12 }, k(x, { 4 }, 4, 1.5):totable())
    assert.same({ 7, 7 }, k(false, hop.empty({ 2 }), 2, 7):totable())
    assert.same({}, k(x, { 0 }, 0, 1):totable())
    raises('declare in_place = { y = "x" }', k, x, x, 4, 1)
    assert.same({ { 2, 4 }, { 6, 8 } }, kernel({ in_place = { y = "x" } })(x, x, 4, 1):totable())
  end)

  it("is a step of a compiled function", function()
    local k = kernel()
    local f = hop.compile(function(x)
      return k(x + 1, x.shape, x:numel(), 1) + 1
    end)
    for i = 1, 5 do
      assert.same({ 2 * i + 3, 3 }, f(hop.tensor({ i, 0 })):totable())
    end
  end)

  it("reads any view rightly through a struct of unsigned strides", function()
    local k = kernel({
      entry = "gather",
      structs = { view = VIEW },
      args = { "in x", "out y", "view<2> v of x" },
      launch = function(x)
        return 1, { x:size(1), x:size(0) }
      end,
    })
    local x = hop.arange(0, 12, 1, { dtype = "float32" }):reshape({ 3, 4 })
    for _, view in ipairs({
      x,
      x:transpose(0, 1),
      x["1:, ::2"],
      x:flip(1),
      x[":1"]:expand({ 2, 4 }),
    }) do
      assert.same(view:totable(), k(view, view.shape):totable())
    end
  end)

  it("passes a strided tensor as it is", function()
    local k = kernel({
      entry = "gather",
      structs = { view = VIEW },
      args = { "in strided x", "out y", "view v" },
      launch = function()
        return 1, { 2, 1 }
      end,
    })
    local x = hop.tensor({ 1, 2, 3, 4 })["1::2"]
    assert.same({ 2, 4 }, k(x, { 2 }, { stride = { 0, 2 }, size = { 1, 2 } }):totable())
  end)

  local function unpacker(mixed)
    return kernel({
      entry = "unpack",
      structs = {
        mixed = mixed,
        span = { "const float *data", "int rank = ndim", "long stride[3] = strides" },
      },
      args = { "bool flag", "mixed m", "in span x", "int8_t low", "out float64 y" },
      launch = one_thread,
    })
  end

  it("lays out scalars and structs as C does", function()
    local k = unpacker({ "char tag", "double scale", "short steps[]" })
    local m, x = { tag = 65, scale = 0.1, steps = { 1, 2, -3 } }, hop.tensor({ 4, 5, 6 }):flip(0)
    assert.same({ 1, 65, 0.1, -3, 1, 5, -128 }, k(true, m, x, -128, { 7 }):totable())
  end)

  it("has a grid and blocks of three axes, and dynamic shared memory", function()
    local k = kernel({
      entry = "reverse_places",
      args = { "out y" },
      launch = function()
        return { 2, 3, 2 }, { 4, 3, 2 }, 24 * 4
      end,
    })
    local places = hop.arange(0, 288, 1, { dtype = "int32" }):reshape({ 12, 24 })
    assert.same(places:flip(1):totable(), k(hop.empty_like(places)):totable())
  end)

  it("does not compile where the kernel's types are not those that are passed", function()
    local k = kernel({
      entry = "scale<float, 1>",
      args = { "in x", "out float32 y", "size_t count", "float by" },
    })
    local _, problem = pcall(k, hop.ones({ 2 }, { dtype = "int32" }), { 2 }, 2, 1)
    assert.matches("x is a tensor of int32, but the kernel has another type there", problem)
    assert.matches("count is declared as uint64, but", problem)
    k = unpacker({ "double scale", "char tag", "short steps[6]" })
    local m = { tag = 0, scale = 0, steps = { 0, 0, 0, 0, 0, 0 } }
    raises("m.scale lies elsewhere in the kernel", k, true, m, hop.ones({ 2 }), 0, { 7 })
  end)

  it("sees an edit to an included file, and names that file in an error", function()
    local file =
      folder:write("set.hip", '#include "value.h"\n__global__ void set(int *y) { *y = VALUE; }')
    local function run(header)
      folder:write("value.h", header)
      local k = hop.kernel({ file = file, entry = "set", args = { "out y" }, launch = one_thread })
      return k(hop.empty({}, { dtype = "int32" })):item()
    end
    assert.equal(1, run '#if 0\n#include "absent.h"\n#endif\n#define VALUE 1')
    assert.equal(2, run "// \\\n#error\n#define VALUE 1 /* a macro\ngoes on */ + 1")
    local _, problem = pcall(run, '#if 0\n#include <cstdint>\n#endif\n#include "absent.h"')
    assert.matches('value%.h[:(]4[^\n]*cannot find "absent%.h"', problem)
  end)

  it("has HIP's names", function()
    local k = hop.kernel({
      file = "names.hip",
      entry = "names::use<>",
      args = { "out y", "half h", "hip_bfloat16 b", "int sign" },
      launch = function()
        return 1, 64, 4
      end,
    })
    assert.same({ 0, 1, 2, 3, 4, 5, 6, 7 }, k(hop.empty({ 8 }), 2048, 256, 1):totable())
  end)

  it("gives the example's op its forward and its backward", function()
    local globals = setmetatable({ print = function() end }, { __index = _G })
    local squared_norm = assert(loadfile("scripts/examples/existing_kernel.lua", "t", globals))()
    local x = hop.randint(0, 3, { 150, 5 }):to("float32"):transpose(0, 1)
    local y, pullback = hop.vjp(squared_norm, x)
    assert.same((x * x):sum({ axis = 1 }):totable(), y:totable())
    assert.same((2 * x * y:unsqueeze(1)):totable(), pullback(y):totable())
  end)
end)
